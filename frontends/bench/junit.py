"""A benchmark's checks as JUnit XML, which CI services show as tests."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from draftline.frontends.bench.runs import Bench, count
from draftline.frontends.transcripts.labels import one_line


def write_junit(bench: Bench, path: Path) -> None:
    checks, runs = bench.checks, {run.streams: run for run in bench.runs}
    failed = sum(bool(check.problems) for check in checks)
    totals = {"tests": str(len(checks)), "failures": str(failed), "errors": "0", "skipped": "0"}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", totals, name="draftline bench")
    for streams, name, problems in checks:
        case = SubElement(suite, "testcase", classname="bench", name=name)
        if streams:
            case.set("name", f"{name} at {count(streams)}")
        if problems:
            worst = runs[streams].worst.get(name.split()[0].partition(".")[0], []) if streams else []
            lines = [*problems, *(f"{recording}: {value:g}" for recording, value in worst)]
            # XML cannot hold control characters, which a recording's name or a server's message may have.
            failure = SubElement(case, "failure", message=one_line(problems[0]))
            failure.text = "\n".join(map(one_line, lines))
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)
