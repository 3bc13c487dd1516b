from scripts import command_reference


def test_the_page_is_current():
    written = command_reference.PAGE.read_text(encoding="utf-8")
    assert written == command_reference.reference(), "run: uv run scripts/command_reference.py"
