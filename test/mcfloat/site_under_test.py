"""A configuration, a state and a log in one folder, and mcfloat run on them."""
import json
import subprocess


class Site:
    def __init__(self, folder, **settings):
        self.config = folder / "mcfloat.json"
        self.state = folder / "state/state.json"
        self.log = folder / "mcfloat.log"
        self.settings = {"state_file": str(self.state)}
        self.configure(**settings)

    def configure(self, **settings):
        self.settings.update(settings)
        self.config.write_text(json.dumps(self.settings, indent=1))

    def command(self, *arguments):
        return ["mcfloat", "-c", str(self.config), *map(str, arguments)]

    def call(self, *arguments, status=0, **options):
        result = subprocess.run(self.command(*arguments), capture_output=True, text=True,
                                timeout=600, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def run(self, *arguments, **options):
        """The log of one run."""
        return self.call(*arguments, **options).stderr

    def status(self):
        return json.loads(self.call("status", "--json").stdout)

    def pool(self):
        return {node["name"] for node in self.status()["nodes"] if node["pool"] == "multicore"}

    def age_state(self, seconds):
        state = json.loads(self.state.read_text())
        state["time"] -= seconds
        state["last_demand"] -= seconds
        state["last_run"]["time"] -= seconds
        self.state.write_text(json.dumps(state))
