"""The command line, with one more kind of oracle. This file is all that the new kind takes."""

from armslength.cli import main
from armslength.oracles.grading import Grade
from armslength.oracles.kinds import ORACLES
from armslength.oracles.oracle import Oracle
from armslength.oracles.output_files import ORACLE_OUTPUT
from armslength.sandbox.execution import Command


class PhraseOracle(Oracle):
    """Each line of phrases.txt must be somewhere in the work. The score is the share that is."""

    entries = ("phrases.txt",)

    @classmethod
    def find(cls, source):
        if source.oracle.read("phrases.txt") is None:
            return {}
        return {"phrases.txt": source.oracle.tree["phrases.txt"]}

    def grade(self, work, reference, folder):
        lines = self.files["phrases.txt"].read().decode().splitlines()
        phrases = [line for line in lines if not line.startswith("#")]
        missing = []
        with self.sandbox_with(work, self.environment, folder) as sandbox:
            for phrase in phrases:
                argv = ["grep", "-rF", phrase, "."]
                search = Command(argv, 60, folder / ORACLE_OUTPUT, env=self.environment.variables)
                if sandbox.exec(search).exit_code:
                    missing.append(phrase)
        score = 1 - len(missing) / len(phrases)
        return Grade(passed=not missing, score=score, failed_tests=missing)


if __name__ == "__main__":
    ORACLES["phrases"] = PhraseOracle
    main()
