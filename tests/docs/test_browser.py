"""The program in docs/browser.md."""

from meshpack.readers.mpk import read_mpk
from tests.support import requirements
from tests.support.compilers import run_program
from tests.support.manual import get_code, run_page

PAGE = requirements.ROOT / "docs" / "browser.md"


def test_program_lists_the_draws(tmp_path):
    requirements.require_tool("node")
    run_page(PAGE, tmp_path)
    output = run_program(
        "node", "--input-type=module", "--eval", get_code(PAGE, "js")[0], cwd=tmp_path
    ).stdout
    draws = read_mpk(tmp_path / "examples/web/rocket.mpk").draws
    assert [int(line.split()[-1]) for line in output.splitlines()] == [
        draw.index_count // 3 for draw in draws
    ]
