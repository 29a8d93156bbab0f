import subprocess
import sys

HEAD = "from polarlab.processing.compiled import inline_kernel, kernel\n"


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(HEAD + "from callee import f\n@kernel\ndef g():\n    return f()\nprint(g())\n")
    for value in "1", "22":
        (tmp_path / "callee.py").write_text(HEAD + f"@inline_kernel\ndef f():\n    return {value}\n")
        assert subprocess.check_output([sys.executable, "caller.py"], cwd=tmp_path, text=True).strip() == value
