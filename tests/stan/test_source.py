import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeszoo.engines import bind
from bayeszoo.errors import ModelError
from bayeszoo.stan.constants import with_constants
from bayeszoo.stan.declarations import declared
from bayeszoo.stan.source import BLOCKS, append_to_block, blocks, read_program, without_blocks
from bayeszoo.stan.tokens import tokenize

SOURCE = """data { int N; /* } model { */
  array[N, 2] vector<lower=-1, upper=(N > 2 ? 1 : 2)>[N + 1] a, b; cov_matrix[N] S; }
model { print("} // generated quantities {");
}
generated quantities { real z = 1; for (n in 1:N) { real local; } }
"""


def written(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.stan").write_text(text)
    return folder / "main.stan"


def test_comments_and_strings_hide_their_contents():
    texts = [token.text for token in tokenize('a.*b\' /* ~ */ 1.5e-3 "x // y" // z\n%/%')]
    assert texts == ["a", ".*", "b", "'", "1.5e-3", '"x // y"', "%/%"]
    assert list(blocks(SOURCE)) == ["data", "model", "generated quantities"]


def test_declarations_give_sizes_and_bounds():
    _, a, b, square = declared(SOURCE, "data")
    assert (a.name, b.name, b.base, b.line) == ("a", "b", "vector", 2)
    assert (b.sizes, b.lower, b.upper) == (("N", "2", "N + 1"), "-1", "(N > 2 ? 1 : 2)")
    assert square.sizes == ("N", "N")
    assert [one.name for one in declared(SOURCE, "generated quantities")] == ["z"]


def test_editing_blocks_keeps_lines_and_order():
    edited = append_to_block(without_blocks(SOURCE, "model"), "parameters", "real x;")
    assert list(blocks(edited)) == ["data", "parameters", "generated quantities"]
    assert declared(edited, "generated quantities")[0].line == 5


def test_a_syntax_error_is_located_in_the_included_file(tmp_path):
    main = written(
        tmp_path,
        main='// #include absent.stan\nparameters { real x; }\nmodel {\n#include "a.stan"\n}',
        a="x ~ normal(0, 1);\n#include <b.stan>",
        b="\n\nx ~ normal(nothing, 1);",
    )
    program = read_program(main)
    with pytest.raises(ModelError) as caught:
        bind(program.text, {})
    assert "b.stan', line 3" in program.locate(str(caught.value))
    assert program.origin(program.text.count("\n")) == (str(main), 5)


def test_includes_are_sought_in_the_given_folders(tmp_path):
    (tmp_path / "shared").mkdir()
    written(tmp_path / "shared", a="real x;")
    main = written(tmp_path, main="parameters { #include a.stan }")
    assert declared(read_program(main, [tmp_path / "shared"]).text, "parameters")[0].name == "x"
    with pytest.raises(ModelError, match=r"line 1 includes 'a\.stan'"):
        read_program(main)


def test_circular_and_absent_files_are_named(tmp_path):
    with pytest.raises(ModelError, match=r"main\.stan includes a\.stan includes main\.stan"):
        read_program(written(tmp_path, main="#include a.stan", a="#include main.stan"))
    with pytest.raises(ModelError, match=r"absent\.stan"):
        read_program(tmp_path / "absent.stan")


PIECES = [*BLOCKS, *'{}()[]<>;~,|"\n', "if", "for", "else", "real", "array", "T", "x", "/*", "//"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(BLOCKS), st.lists(st.sampled_from(PIECES), max_size=25))
def test_faulty_source_is_left_for_stan_to_report(block, pieces):
    source = f"{block} {{ {' '.join(pieces)} }}"
    assert all(one.name in source for one in declared(source, block))
    for edited in (with_constants(source), without_blocks(source, block)):
        assert edited.count("\n") == source.count("\n")
