"""The look of minutes in Word."""

import io
import unicodedata
from datetime import UTC, datetime

import docx
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import RGBColor

GREY = RGBColor(0x6C, 0x70, 0x80)


class WordDocument:
    def __init__(self) -> None:
        self._document = docx.Document()
        # The template's own would name the library as the author, in 2013.
        properties = self._document.core_properties
        properties.author = properties.comments = ""
        properties.created = properties.modified = datetime.now(UTC)
        # Appending searches the whole body each time. Inserting before a marker does not.
        self._end = self._document.add_paragraph()

    def add_heading(self, text: str) -> None:
        self._end.insert_paragraph_before(text, "Heading 1")

    def add_speech(self, speaker: str, time: str, text: str, language: str | None) -> None:
        paragraph = self._end.insert_paragraph_before()
        if speaker:
            paragraph.add_run(f"{speaker} ").bold = True
        paragraph.add_run(f"({time}) ").font.color.rgb = GREY
        run = paragraph.add_run(text)
        directions = (unicodedata.bidirectional(character) for character in text)
        if next((each for each in directions if each in ("L", "R", "AL")), "L") != "L":
            paragraph._p.get_or_add_pPr().append(OxmlElement("w:bidi"))
            run.font.rtl = True
        if language:
            # For the spelling checker. Word has a setting for each of three kinds of script.
            tags = {qn(f"w:{kind}"): language for kind in ("val", "eastAsia", "bidi")}
            run._r.get_or_add_rPr().append(OxmlElement("w:lang", tags))

    def add_note(self, text: str) -> None:
        self._end.insert_paragraph_before().add_run(text).italic = True

    def to_bytes(self) -> bytes:
        self._document.element.body.remove(self._end._p)
        file = io.BytesIO()
        self._document.save(file)
        return file.getvalue()
