"""Trials as JUnit XML, a suite for each model."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from yoke_py.cli.eval.trial import Trial
from yoke_py.ui.text import printable


def junit(trials: Sequence[Trial]) -> bytes:
    root = Element("testsuites", _counts(trials))
    for model in dict.fromkeys(trial.model for trial in trials):
        own = [trial for trial in trials if trial.model == model]
        suite = SubElement(root, "testsuite", _counts(own), name=_legal(model))
        for trial in own:
            names = {"classname": _legal(model), "name": _legal(trial.case)}
            case = SubElement(suite, "testcase", names, time=f"{trial.seconds:.3f}")
            if trial.problems:
                problem = SubElement(
                    case, "error" if trial.error else "failure", message=_legal(trial.problems[0])
                )
                problem.text = _legal("\n".join(trial.problems))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _counts(trials: Sequence[Trial]) -> dict[str, str]:
    errors = sum(bool(trial.error) for trial in trials)
    failures = sum(bool(trial.problems) for trial in trials) - errors
    return {"tests": str(len(trials)), "failures": str(failures), "errors": str(errors)}


def _legal(text: str) -> str:
    """XML cannot hold control characters or these two, even escaped."""
    return printable(text).translate({0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD})
