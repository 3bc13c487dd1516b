"""The Python in the README, the docs and examples/ runs."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import bridge
from bridge.testing import Kit

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(?:python|py)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_a_pages_blocks_run_as_one_module_and_its_tests_pass(page, tmp_path):
    module = tmp_path / "page.py"
    module.write_text("\n".join(BLOCK.findall(page.read_text())))
    names = runpy.run_path(str(module))
    Kit(*(value for value in names.values() if isinstance(value, bridge.Plugin)))
    for name, test in names.items():
        if name.startswith("test_") and inspect.isawaitable(result := test()):
            await result


def test_the_plugin_page_names_the_whole_public_api():
    page = (ROOT / "docs/plugins.md").read_text()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    declarations = {name for name in vars(bridge.Plugin) if not name.startswith("_")}
    assert {*bridge.__all__, *declarations} - named == set()


async def test_the_example_plugin():
    path = ROOT / "examples/remind.py"
    assert len(path.read_text().splitlines()) < 30
    kit = Kit(runpy.run_path(str(path))["plugin"])
    await kit.plays("""
        member: /remind 0 too soon
        agent:  MINUTES is from 1 to ...
        member: /remind 90 claim the rewards
        agent:  I will remind you in 90 min.
    """)
    assert [job.delay for job in kit.jobs.values()] == [5400]
    assert await kit.run_jobs() == ["Reminder: claim the rewards"]
