"""What a pid namespace and the sandbox add to a case."""

from functools import partial

from msgspec.structs import replace

from benchmarks.common import case_of, medians_ms, scratch
from canary.execution.case_runner import CaseRunner
from canary.execution.fork_server import ForkServer


def main() -> None:
    with scratch() as folder, CaseRunner(folder) as bare, CaseRunner(folder) as boxed:
        bare._real_helper = ForkServer("benchmarks.unboxed_helper")
        for engine in ("reference", "pocket-loop"):
            case = case_of("all-succeed", engine)
            sandboxed = replace(case, profile=replace(case.profile, file=replace(case.profile.file, sandbox=True)))
            without, within = bare.run(case).judged().enforced, boxed.run(sandboxed).judged().enforced
            assert without
            assert within
            assert (without.processes, within.processes, within.files) == (False, True, True)
            floor, whole = medians_ms(40, partial(bare.run, case), partial(boxed.run, sandboxed))
            print(f"{engine}: {whole:.0f} ms in the box, {whole / floor:.2f} times {floor:.0f} ms without")
