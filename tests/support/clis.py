"""The real agent CLIs at their pinned versions, cut off from everything but a scripted server.

    @loopback_only
    def test_something(tmp_path):
        with ModelServer(script) as server:
            env = environment("claude", tmp_path / "home", server)
            subprocess.run([..., "--agent", "claude", "--model", MODELS["claude"]], env=env)

`environment` is a whole environment, with the pinned CLIs first on PATH, a scratch HOME and a dummy
key. `loopback_only` marks a test as slow, installs the CLIs, and runs the test again in a child
pytest that has no network but loopback, its own process ids, and none of the caller's variables.
Fixtures are set up on both sides, so keep them cheap.
"""

import fcntl
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.model_server import DOLLARS_PER_MILLION

MODELS = {
    "claude": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-pro",
    "codex": "gpt-5.5",
    "opencode": "scripted/m",
}
KEY = "dummy-key-for-the-scripted-server"

_PROJECT = Path(__file__).parents[2]
_PINS = _PROJECT / "tests" / "agent-clis" / "package.json"
_TOOLS = _PROJECT / ".tools" / "agent-clis"
BIN = _TOOLS / "node_modules" / ".bin"
# These put the platform's binary in place, and newer npm skips them.
_INSTALL_SCRIPTS = {"@anthropic-ai/claude-code": "install.cjs", "opencode-ai": "postinstall.mjs"}

_SIGN = "SCATE_TEST_LOOPBACK_ONLY"
_INSIDE = _SIGN in os.environ  # Read now, as fixtures clear the environment.
_RAISE_LOOPBACK = (
    "import fcntl, socket, struct; SIOCSIFFLAGS, IFF_UP = 0x8914, 1; "
    "fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack('16sH22x', b'lo', IFF_UP))"
)
_ISOLATE = (
    *("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"),
    # The shell stays as process 1, to reap orphans.
    *("sh", "-c", '"$0" -I -c "$1" && shift && "$@"; exit', sys.executable, _RAISE_LOOPBACK),
)


def loopback_only(test):
    @pytest.mark.slow
    @functools.wraps(test)
    def isolated(*args, **kwargs):
        if _INSIDE:
            return test(*args, **kwargs)
        _require_namespaces()
        install()
        return _run_isolated(os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)"))

    return isolated


def isolate_script():
    """For a benchmark: run the calling script again, cut off as a test is, and exit with it."""
    if not _INSIDE:
        install()
        with tempfile.TemporaryDirectory() as home:
            env = _bare_environment(home) | {_SIGN: "1"}
            sys.exit(subprocess.run([*_ISOLATE, sys.executable, *sys.argv], env=env).returncode)


def install():
    _TOOLS.mkdir(parents=True, exist_ok=True)
    installed = _TOOLS / "installed.json"
    with (_TOOLS / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if installed.exists() and installed.read_text() == _PINS.read_text():
            return
        if not shutil.which("npm"):
            _unavailable("the agent CLIs need Node.js and npm")
        shutil.copy(_PINS, _TOOLS)
        flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *flags], cwd=_TOOLS, check=True)
        for package, script in _INSTALL_SCRIPTS.items():
            subprocess.run(["node", script], cwd=BIN.parent / package, check=True)
        shutil.copy(_PINS, installed)


def pinned_version(name):
    pins = json.loads(_PINS.read_text())["dependencies"]
    return next(version for package, version in pins.items() if name in package)


def environment(name, home, server):
    assert _INSIDE, "Run agent CLIs only in a test marked @loopback_only."
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    aim = {"claude": _claude, "gemini": _gemini, "codex": _codex, "opencode": _opencode}[name]
    return _bare_environment(home) | {"TMPDIR": str(home / "tmp")} | aim(home, server.url)


def _bare_environment(home):
    folders = [BIN, Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    return {
        "PATH": os.pathsep.join(map(str, folders)),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # they would double each start of pytest
    }


def _claude(home, url):
    switches = ("TELEMETRY", "AUTOUPDATER", "ERROR_REPORTING")
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **{f"DISABLE_{switch}": "1" for switch in switches},
    }


def _gemini(home, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    _write(home / ".gemini" / "settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def _codex(home, url):
    settings = [
        'model_provider = "scripted"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "feedback.enabled = false",
        "features = { plugins = false, apps = false }",
        "[model_providers.scripted]",
        'name = "scripted"',
        f'base_url = "{url}/v1"',
        'env_key = "SCRIPTED_KEY"',
        'wire_api = "responses"',
    ]
    _write(home / ".codex" / "config.toml", "\n".join(settings) + "\n")
    return {"SCRIPTED_KEY": KEY}


def _opencode(home, url):
    prices = DOLLARS_PER_MILLION
    model = {
        "limit": {"context": 200_000, "output": 8000},
        "cost": {"input": prices["input"], "output": prices["output"]}
        | {"cache_read": prices["cached"]},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"m": model},
    }
    settings = {
        "share": "disabled",
        "model": MODELS["opencode"],
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
    }
    _write(home / ".config" / "opencode" / "opencode.json", json.dumps(settings))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _require_namespaces():
    if not shutil.which("unshare"):
        _unavailable("isolating an agent CLI needs Linux and unshare")
    probe = subprocess.run([*_ISOLATE, "true"], capture_output=True, text=True)
    if probe.returncode:
        _unavailable(f"namespaces are not available: {probe.stderr.strip()}")


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def _run_isolated(node_id):
    with tempfile.TemporaryDirectory() as folder:
        options = ["-q", "-m", "slow", "-p", "no:cacheprovider", f"--basetemp={folder}/tests"]
        child = subprocess.run(
            [*_ISOLATE, sys.executable, "-m", "pytest", *options, "-rs", node_id],
            cwd=_PROJECT,
            env=_bare_environment(folder) | {_SIGN: "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if child.returncode:
        pytest.fail(child.stdout, pytrace=False)
    if "1 passed" not in child.stdout:
        pytest.skip(child.stdout)
