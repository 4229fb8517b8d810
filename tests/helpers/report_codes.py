"""Read the codes of a report's own diagnostics, so that tests do not depend on their wording."""


def list_problem_codes(report):
    return [entry.code for entry in report.diagnostics if entry.status.is_blocking]


def list_note_codes(report):
    return [entry.code for entry in report.diagnostics if not entry.status.is_blocking]
