"""Does one job, in the same way on this machine and on another."""

from canary.execution.jobs import Grade, Job, Reply, Search, Source
from canary.execution.one_case.case_runner import CaseRunner


def do_job(job: Job, source: Source | None, runner: CaseRunner) -> Reply:
    """`source` is that of the seeds, if the job is about any."""
    if isinstance(job, Grade):
        return Reply(runner.run(job.case, job.options))
    from canary.execution import finds  # It loads the simulator, which `canary run` need not wait for.

    assert source
    if not isinstance(job, Search):
        return Reply(find=finds.reduce(runner, job, source))
    if source.virtual:
        return Reply(tally=runner.search(job, source.profile))
    return Reply(tally=finds.explore(runner, job, source))
