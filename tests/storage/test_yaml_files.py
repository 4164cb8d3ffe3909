import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from corestack_cli.core.errors import InputError
from corestack_cli.storage.commit import produce
from corestack_cli.storage.gauge_file import load_gauge
from corestack_cli.storage.yaml_files import dump_yaml, load_yaml, parse_yaml
from tests.support import oof_section

TRAPS = st.sampled_from(["no", "null", "1.10", "010", "1e-3", "2024-01-01", "~", "<<", "a: b", "*x", " ", ""])
NAMES = TRAPS | st.text()
PLAIN = st.recursive(
    NAMES | st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.dictionaries(NAMES, PLAIN, max_size=3))
def test_any_reader_gets_back_what_was_written(plain):
    text = dump_yaml(plain)
    assert yaml.safe_load(text) == parse_yaml(text, "x.yaml") == plain


def test_a_value_used_twice_is_written_twice():
    names = ["1e3", "vit"]
    assert dump_yaml({"b": names, "a": names}) == 'b: ["1e3", vit]\na: ["1e3", vit]\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb: 2\na: 3\n", "line 3.*'a' appears twice"),
        (b"a: &x [1]\nb: [*x, *x]\n", "line 2.*alias"),
        (b"[" * 1000, "nested more than"),
        (b"a: !!python/name:builtins.len\n", "line 1.*constructor"),
        (b"a: [1, 2\n", "cannot read this YAML"),
        (b"a: 2024-13-45\n", "cannot read this YAML"),
        (b"a: \xff\xfe\n", "cannot read this YAML"),
        (b" " * (16 * 2**20 + 1), "larger than 16 MB"),
    ],
    ids=range(8),
)
def test_bad_yaml_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "x.yaml").write_bytes(content)
    with pytest.raises(InputError, match=rf"x\.yaml.*{message}"):
        load_yaml(str(tmp_path / "x.yaml"))


def test_the_sources_of_a_gauge_are_named_as_they_were_written(tmp_path):
    (tmp_path / "gauge.yaml").write_text("signs: {010: 1, 8: -1, no: 1, 1.10: -1}")
    assert load_gauge(str(tmp_path / "gauge.yaml"))["signs"] == {"010": 1, "8": -1, "no": 1, "1.10": -1}


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({}, "p.zarr has no `oof` section"),
        ({"oof": {"task": "binary"}}, "p.zarr has a damaged `oof` section: Object missing required field"),
        ({"oof": oof_section(models="ab")}, "Expected `array`, got `str` - at `$.models`"),
    ],
)
def test_a_manifest_that_does_not_fit_its_schema_is_refused(corestack, manifest, cause):
    produce("p.zarr", "pool", 0, lambda _: manifest, force=False)
    assert cause in corestack("info", "p.zarr", status=2).err
