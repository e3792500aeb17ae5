// One recording's text.

const pad = (number) => String(Math.floor(number)).padStart(2, "0");

export function clock(seconds) {
  const minutes = Math.floor(seconds / 60);
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${pad(minutes % 60)}`}:${pad(seconds % 60)}`;
}

/** With the offset from UTC, so that the server's minutes show the user's own clock. */
function localTime(date) {
  const offset = -date.getTimezoneOffset();
  const time = new Date(date.getTime() + 60_000 * offset).toISOString().slice(0, -1);
  return `${time}${offset < 0 ? "-" : "+"}${pad(Math.abs(offset) / 60)}:${pad(Math.abs(offset) % 60)}`;
}

export class Recording {
  /** The last may be `unfinished`: the words of a partial. */
  segments = [];

  /** `names` pairs speakers' labels with the names that the user gave. `error` says why it is incomplete. */
  constructor({ file, started = localTime(new Date()), names = [], error = null }) {
    Object.assign(this, { file, started, names: new Map(names), error });
  }

  get title() {
    const time = new Date(this.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return `${this.file}, ${time}`;
  }

  get note() {
    return this.error ? `This transcript is incomplete. ${this.error}` : "";
  }

  nameOf(speaker) {
    return this.names.get(speaker) ?? (/^\d+$/.test(speaker) ? `Speaker ${speaker}` : speaker);
  }

  /** What the page shows. Like `toJSON`, it needs no server. */
  toText() {
    const line = ({ start, speaker, text }) => `[${clock(start)}] ${speaker ? `${this.nameOf(speaker)}: ` : ""}${text}`;
    return [this.title, ...this.segments.map(line), this.note].filter(Boolean).join("\n") + "\n";
  }

  /** As `--format json` has it. */
  toJSON() {
    const segments = this.segments.map((each) => ({ ...each, speaker: this.names.get(each.speaker) ?? each.speaker }));
    const text = segments.map((segment) => segment.text).join(" ");
    return { file: this.file, started: this.started, segments, text, error: this.error ?? undefined };
  }
}
