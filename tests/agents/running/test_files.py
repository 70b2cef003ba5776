"""Transcripts, the turn log and the table of prices."""

import json
import os

import pytest
from genai_prices import Usage as TableUsage
from genai_prices import calc_price

from panepal.agents import turn_log
from panepal.agents.prices import priced, rates_of
from panepal.agents.transcript import Receipt, new_receipt, open_transcript
from panepal.agents.turns.failures import Failure
from panepal.agents.turns.model import Turn, TurnState, Usage
from panepal.harness import find_harness
from panepal.harness.turn_events import EventKind, EventRule, TurnEvent

RULES = [EventRule(EventKind.DONE, "answer", {"answer": "answer"})]


def add(path, text):
    with open(path, "a") as file:
        file.write(text)


def answers(transcript):
    return [event.answer for event in transcript.read()]


def test_a_transcript_is_read_from_where_it_was_a_whole_line_at_a_time(tmp_path):
    path = tmp_path / "t.jsonl"
    add(path, '{"answer": "of an earlier launch"}\n')
    transcript = open_transcript(str(path), RULES, 0)
    add(path, '{"answer": "one"}\n{"answer": "t')
    assert answers(transcript) == ["one"] and not transcript.has_grown
    add(path, 'wo \\ud800"}\n')
    assert transcript.has_grown and answers(transcript) == ["two ?"]
    path.write_text("")
    assert answers(transcript) == []
    receipt = new_receipt()
    add(path, json.dumps({"answer": "x" * 2_000_000 + receipt}) + "\n")
    assert transcript.read() == [Receipt(receipt)]


def test_a_fifo_or_a_wrong_path_is_an_empty_transcript(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path in (tmp_path / "fifo", tmp_path / "missing", "a\0b"):
        transcript = open_transcript(str(path), RULES, 0)
        assert transcript.read() == [] and not transcript.has_grown


def test_of_a_folder_only_the_files_of_this_launch_are_read_in_order(tmp_path):
    for name in ("1", "3", "2"):
        add(tmp_path / f"{name}.jsonl", f'{{"answer": "{name}"}}\n')
    os.utime(tmp_path / "1.jsonl", (0, 0))
    transcript = open_transcript(str(tmp_path), RULES, 100)
    assert answers(transcript) == ["2", "3"]
    (tmp_path / "2.jsonl").unlink()
    add(tmp_path / "4.jsonl", '{"answer": "4"}\n')
    assert answers(transcript) == ["4"]


def test_the_log_gives_the_newest_turns_corrected_and_summed_past_damaged_lines(tmp_path):
    path = tmp_path / "ada.jsonl"
    for number in range(1, 6):
        turn_log.append_usage(path, number, Usage(1, 2))
        turn_log.append_usage(path, number, Usage(10, 20))
        turn_log.append_turn(path, Turn(TurnState.DONE, number, number + 0.5, answer="x" * 50_000))
        add(path, '\n[]\n{"v": 2, "turn": {}}\n{"v": 1, "turn": {"state": "done", "star')
    failed = Turn(TurnState.FAILED, 5, 6, failure=Failure("limit", "429", 7))
    turn_log.append_turn(path, failed)
    found = turn_log.read_turns(path, 3)
    assert [one.turn.started_at for one in found] == [3, 4, 5] and found[-1].turn == failed
    assert {one.usage for one in found} == {Usage(11, 22)}


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-4o", "gemini-2.5-flash"])
@pytest.mark.parametrize("size", [1000, 200_000, 200_001, 900_000])
def test_a_cost_is_the_one_that_the_price_table_calculates(model, size):
    reply = TurnEvent(
        EventKind.REPLY,
        input_tokens=size,
        output_tokens=70,
        cached_tokens=500,
        cache_write_tokens=90,
    )
    usage = TableUsage(
        input_tokens=size, output_tokens=70, cache_read_tokens=500, cache_write_tokens=90
    )
    expected = float(calc_price(usage, model).total_price)
    for name in (model, f"some-gateway/{model}"):
        assert priced(reply, rates_of(name)).known_cost == pytest.approx(expected)
    assert priced(reply, rates_of("unheard-of")).cost_usd is None


@pytest.mark.parametrize(
    ("unknown", "maker", "known"),
    [
        ("claude-unheard-of", "Anthropic", "claude-opus-4-1"),
        ("gateway/gemini-unheard-of", "Google", "gemini-2.5-pro"),
        ("unheard-of", "any maker", "o1-pro"),
    ],
)
def test_an_unknown_model_is_assumed_to_cost_no_less_than_its_makers_others(unknown, maker, known):
    reply = TurnEvent(EventKind.REPLY, input_tokens=300_000, output_tokens=70)
    usage = priced(reply, rates_of(unknown))
    assert (rates_of(unknown).assumed_from, usage.known_cost) == (maker, 0)
    assert usage.assumed_cost >= priced(reply, rates_of(known)).known_cost > 0


def test_claude_codes_early_copy_of_a_request_is_no_receipt(home, tmp_path):
    path, receipt = tmp_path / "t.jsonl", new_receipt()
    transcript = open_transcript(str(path), find_harness(home, "claude").turns.transcript, 0)
    for record in (
        {"type": "api-request-blob", "message": receipt},
        {"type": "user", "origin": {"kind": "human"}},
        {"attachment": {"type": "hook_additional_context", "content": [receipt]}},
    ):
        add(path, json.dumps(record) + "\n")
    assert transcript.read() == [TurnEvent(EventKind.STARTED), Receipt(receipt)]
