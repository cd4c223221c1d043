"""What shells and editors learn from the steps' schemas."""

import json
import os

import jsonschema
import pytest
import yaml
from conftest import Command
from small_plugins import build_plugin

# Each prints the candidates for the line in $LINE, one to a row.
SHELLS = {
    "bash": """source <(gearshift completion bash)
        COMP_LINE=$LINE COMP_POINT=${#LINE} _gearshift gearshift "${LINE##* }"
        printf '%s\\n' "${COMPREPLY[@]}" """,
    "fish": "gearshift completion fish | source; complete -C $LINE | cut -f1",
    "zsh": """compdef() {}; _describe() { print -l -- ${entries%%:*} }
        source <(gearshift completion zsh)
        words=(${=LINE}); CURRENT=$#words; PREFIX=$words[-1]; _gearshift""",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_steps_flags_and_choices(gearshift, tmp_path, monkeypatch, shell):
    monkeypatch.setenv("PATH", f"{gearshift.program.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    build_plugin(tmp_path / "mine/small.so", fault="crash on load")
    for line, expected in {
        "hots": ["hotspot"],
        "model in": ["infer", "inspect"],
        "model infer m.onnx --no-f": ["--no-fallback"],
        "plugins new x y --kind p": ["placement-policy"],
        "distributed launch --ranks 2 model ve": ["verify"],
        "--plugin-path mine small v": ["version"],
    }.items():
        monkeypatch.setenv("LINE", f"gearshift {line}")
        assert Command(shell, tmp_path)("-c", SHELLS[shell]).stdout.split() == expected


@pytest.fixture
def schema(gearshift):
    schema = json.loads(gearshift("plugins", "schema").stdout)
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def test_the_schema_accepts_the_shipped_pipelines(schema, root):
    paths = list(root.glob("configs/*.yaml"))
    assert paths
    for path in paths:
        schema.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    ("step", "is_valid"),
    [
        ("{uses: model.inspect@1, with: {model: m.onnx, no_fallback: true}}", True),
        ("{uses: 'model.inspect@>=1,<3', with: {model: '${cwd}/m.onnx', threads: 2}}", True),
        ("{uses: model.inspekt, with: {model: m.onnx}}", False),
        ("{uses: model.inspect@2, with: {model: m.onnx}}", False),
        ("{uses: model.inspect}", False),
        ("{uses: model.inspect, with: {model: m.onnx, modle: m.onnx}}", False),
        ("{uses: model.inspect, with: {model: m.onnx, threads: many}}", False),
        ("{uses: distributed.launch, with: {ranks: 2, step: {uses: model.infer}}}", False),
    ],
)
def test_the_schema_judges_as_the_command_does(gearshift, schema, tmp_path, step, is_valid):
    text = f"version: 1\nsteps:\n  - {step}\n"
    (tmp_path / "p.yaml").write_text(text)
    gearshift("run", "p.yaml", "--check", status=0 if is_valid else 2)
    assert schema.is_valid(yaml.safe_load(text)) == is_valid
