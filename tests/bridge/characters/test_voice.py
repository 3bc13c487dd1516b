from hypothesis import example, given, settings
from hypothesis import strategies as st

from bridge.characters.schema import Character
from bridge.characters.voice import PLACEHOLDERS, instructions

GIVEN = {"skills": "§skills§", "user_context": "§context§"}
ANY = [*PLACEHOLDERS, *(f"{{{name}}}" for name in PLACEHOLDERS), *"{}\\\n é", "{{user}}", r"\1"]
texts = st.lists(st.sampled_from(ANY), max_size=10).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None)


def filled(template, **given):
    return instructions(Character(name="Ada", template=template), "seed", GIVEN | given)


@seeded
@given(texts)
@example("{{skills}} {{user_context}}")
@example('{"context": {user_context}}')
def test_no_template_loses_the_commands_or_the_context(template):
    assert all(value in filled(template) for value in GIVEN.values())


@seeded
@given(texts, texts.filter(lambda text: "\n" not in text))
def test_a_senders_name_stays_text(template, name):
    template += " {name}"
    assert filled(template, name=name + ".") == filled(template, name="¤.").replace("¤", name)


@seeded
@given(
    st.lists(st.sampled_from(["{other}", "{{address}}", "{ name }", '{"a": 1}', "{}", "%s", "\\"]))
)
def test_what_is_no_placeholder_is_left_as_it_is(parts):
    text = " ".join(["Say", *parts])
    assert filled(text, name="bo") == f"{text}\n§skills§\n§context§"
