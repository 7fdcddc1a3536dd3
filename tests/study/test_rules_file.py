"""A fault in a file of rules is named, with its rule and its remedy."""

import pytest
from armslength.errors import InputError
from armslength.study.rules_file import MAX_RULES, RulesFile, parse_rules

START = '[[rule]]\nname = "types"\n'
WHOLE = START + 'ran = ["mypy"]\n'


def refusal(text):
    with pytest.raises(InputError) as raised:
        parse_rules("rules.toml", text.encode())
    return str(raised.value)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "nothing decides it. Add one of: ran, never_ran"),
        ('ran = "a"\nask = "b"', "both 'ran' and 'ask'. Write a rule for each"),
        ("ran = []", "the list is empty"),
        ('ran = [" "]', "it is blank"),
        ("ran = 3", "It should be a list"),
        ('ran = ["a && b"]', "more than one plain command"),
        ('ran = ["a|b"]', "more than one plain command"),
        ('ran = ["ruff, mypy"]', "Give each its own quotes"),
        ('ran = ["`mypy`"]', "Leave out the backticks"),
        ('ran = ["CI=1 a"]', "Start at the program's name"),
        ('ran = ["git push *"]', "has a wildcard"),
        ('ran = ["a \'b"]', "unfinished quote"),
        ('run = ["a"]', "Did you mean 'ran'?"),
        ('added = "print("', "is no regular expression"),
        ('added = "\\bprint"', "Use 'single quotes'"),
        ('added = ["a", "b"]', "join several with |"),
        ('changed = ["#a"]', "is no gitignore pattern"),
        ("changed = ['a\\']", "is no gitignore pattern"),
        ('changed = ["./src"]', "would match nothing"),
        ('changed = ["!*.md"]', "only takes files away"),
        ('changed = ["*.{js,ts}"]', "Give each its own quotes"),
        ('changed = "*.js, *.ts"', "Give each its own quotes"),
        ('changed = "a"\nafter_last_edit = true', "'after_last_edit' goes only with 'ran'"),
        ('always_with = "a"', "goes only with 'when_ran'"),
        ('ran = "a"\nafter_last_edit = true\nbefore_first_edit = true', "Write a rule for each"),
    ],
)
def test_a_fault_in_a_rule_names_it(keys, words):
    message = refusal(START + keys)
    assert message.startswith("rules.toml, rule 'types': ") and words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WHOLE.replace("[[rule]]", "[rule]"), "with the line [[rule]]"),
        (WHOLE.replace("[[rule]]", "[rule]") * 2, "with the line [[rule]]"),
        (WHOLE.replace("[[rule]]", "[[rules]]"), "with the line [[rule]]"),
        (WHOLE.replace("[[rule]]", ""), "with the line [[rule]]"),
        (WHOLE + '[[rule]]\nran = "a"', "rule 2: 'name' is missing"),
        (WHOLE.replace("types", "../a"), "letters, digits, hyphens and underscores"),
        (WHOLE + WHOLE.replace("types", "Types"), "two rules are named 'Types'"),
        ("".join(WHOLE.replace("types", f"r{n}") for n in range(MAX_RULES + 1)), "or fewer"),
    ],
    ids=range(8),
)
def test_a_fault_in_the_file_has_its_remedy(text, words):
    assert words in refusal(text)


def test_one_string_is_a_list_of_one_and_only_given_keys_are_stored():
    rules = parse_rules("rules.toml", f'{START}ran = "git push"'.encode())
    assert rules.model_dump() == {"rule": [{"name": "types", "ran": ["git push"]}]}
    assert RulesFile.model_validate_json(rules.model_dump_json()) == rules


def test_a_bare_extension_is_refused_and_a_dotfile_is_not():
    assert 'Write "*.py"' in refusal(WHOLE + 'when_changed = [".py"]')
    assert parse_rules("rules.toml", (WHOLE + 'when_changed = [".env"]').encode()).rule


def test_the_first_few_faulty_rules_are_named_at_once():
    lines = refusal("".join(f'[[rule]]\nname = "r{n}"\n' for n in range(7))).splitlines()
    assert "'r0'" in lines[0] and "'r4'" in lines[4]
    assert lines[5:] == ["In all, 7 rules have a fault."]
