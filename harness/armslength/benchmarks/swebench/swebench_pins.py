"""The releases of the swebench package that are used."""

from armslength.benchmarks.official_judge import OfficialJudge

SWEBENCH = OfficialJudge("swebench", "swebench.swebench_driver", ("swebench==5.0.2",))
# The last release that made a row's image and script from its own tables. It judges nothing.
CLASSIC = OfficialJudge("swebench", "swebench.swebench_classic_driver", ("swebench==4.1.0",))
