"""When a finding is open, and what settles it.

A finding that a test has reproduced is settled only by that test, left as it was, or by the user.
Any other is open until its author's next verdict.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from panepal.names import HUMAN
from panepal.tasks.model import Comment, Finding, Proof

Findings = tuple[Finding, ...]
_LONGEST_ANSWER = 2000


def with_sent(findings: Findings, sent: Sequence[Finding]) -> Findings:
    """One that is raised again replaces the earlier one."""
    authors = {one.comment.by for one in sent}
    tests = {test.path: test.file for one in sent if (test := one.proving_test)}
    kept = []
    for finding in after_verdict(findings, authors):
        if any(repeats(one.comment, finding) for one in sent):
            continue
        if (test := finding.proving_test) and test.path in tests:
            # A later test has added to the same file, which is no edit by the writer.
            comment = replace(finding.comment, test=replace(test, file=tests[test.path]))
            finding = replace(finding, comment=comment)
        kept.append(finding)
    return (*kept, *sent)


def with_answer(findings: Findings, answer: str) -> Findings:
    """The user judges for themselves whether their comments were met."""
    answered = (
        replace(one, answer=answer[:_LONGEST_ANSWER]) if one.is_open else one for one in findings
    )
    return after_verdict(tuple(answered), [HUMAN])


def after_verdict(findings: Findings, authors: Collection[str]) -> Findings:
    return tuple(
        replace(one, is_open=False) if one.comment.by in authors and not one.proving_test else one
        for one in findings
    )


def all_settled(findings: Findings) -> Findings:
    return tuple(replace(one, is_open=False) for one in findings)


def any_reproduced(findings: Findings) -> bool:
    return any(one.is_open and one.proof is Proof.REPRODUCED for one in findings)


def repeats(comment: Comment, earlier: Finding) -> bool:
    old = earlier.comment
    if old.by != comment.by:
        return False
    if earlier.proving_test:
        is_alike = comment.place == old.place or comment.text == old.text
        return comment.test == old.test and (is_alike or earlier.proof is Proof.REPRODUCED)
    return (old.place, old.text) == (comment.place, comment.text)
