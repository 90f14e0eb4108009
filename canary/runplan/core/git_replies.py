"""What git's replies mean for a task, as records."""

import shlex

from canary.runplan.core import advice, verifying
from canary.runplan.core import messages as msg
from canary.runplan.core.context import Context, evidence
from canary.runplan.core.inputs.plan import listed
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import TaskState
from canary.runplan.core.text import Tail, excerpt, first_of

MERGES_MAX = 10  # Runs take turns, so only a person or a program that keeps committing causes a second merge.
_NAMED_MAX = 10

_CLASSES: dict[ev.Obstacle, ev.FailureClass] = {
    "conflict": "merge-conflict",
    "checkout": "merge-conflict",
    "ignored-file": "merge-conflict",
    "rewritten": "merge-conflict",
    "half-done": "work-unlandable",
    "other-repository": "work-unlandable",
    "worktree-gone": "work-unlandable",
}

# With these the work is not at fault, and it can land as it is once a person has cleared the way.
_NOT_ABOUT_THE_WORK = ("checkout", "ignored-file", "lock", "disk-full", "signer", "branch-moves", "repository")


def on_reply(context: Context, state: TaskState, request: msg.GitRequest, reply: msg.GitReply) -> None:
    match reply:
        case msg.GitDone():
            _on_done(context, state, request, reply)
        case msg.GitMerged() if state.merges >= MERGES_MAX:
            problem = f"the branch moved {MERGES_MAX} times while the merged result was being verified"
            _on_refused(context, state, msg.GitRefused(state.id, problem, "branch-moves"))
        case msg.GitMerged():
            context.emit(
                ev.WorkMerged(task_id=state.id, commit=reply.commit, onto=reply.onto, branch_moved=reply.branch_moved)
            )
        # After an interrupt we may have ended git ourselves, and a resume asks again.
        case msg.GitRefused() if not context.run.interrupted:
            _on_refused(context, state, reply)


def _on_done(context: Context, state: TaskState, request: msg.GitRequest, done: msg.GitDone) -> None:
    match request:
        case msg.Prepare() if state.approval and state.approval.status == "closed":
            pass  # A person took their decision back meanwhile.
        case msg.Prepare():
            has_setup = bool(listed(context.settings.setup))
            context.emit(
                ev.TaskStarted(task_id=state.id, branch=request.branch, base_commit=done.commit, has_setup=has_setup)
            )
        case msg.CheckOut() | msg.EndSetup():
            context.learn_secrets(done.variables)
            context.clones[state.id] = "needs-setup" if done.needs_setup else "ready"
        case msg.Commit():
            _on_committed(context, state, done)
        case msg.Land():
            context.emit(ev.TaskDone(task_id=state.id, commit=done.commit))


def on_kept_aside(context: Context, state: TaskState, kept: msg.KeptAside) -> None:
    if kept.ignored_files and state.ignored is None:
        files = first_of(kept.ignored_files, _NAMED_MAX)
        context.emit(ev.WorkIgnored(task_id=state.id, files=files, folder=kept.folder))
    for work in (one for one in kept.side_work if one.commit not in state.left):
        takes_it = ["git", "stash", "apply"] if work.is_stash else ["git", "merge"]
        command = shlex.join([*takes_it, work.branch])
        context.emit(ev.WorkLeft(task_id=state.id, commit=work.commit, place=work.place, command=command))


def _on_committed(context: Context, state: TaskState, done: msg.GitDone) -> None:
    if done.files or state.setback:
        context.emit(
            ev.WorkCommitted(
                task_id=state.id,
                attempt_id=state.setback.attempt_id if state.setback else verifying.work_id(state),
                commit=done.commit,
                files=done.files,
                lacked=done.lacked,
                empty_submodules=done.empty_submodules,
            )
        )
        return
    work = state.last_work
    assert work
    context.emit(
        ev.WorkUnchanged(
            task_id=state.id,
            attempt_id=work.attempt_id,
            failure_class="no-change",
            cause=f"no file changed; {work.note or f'the agent said: {work.reply}'}",
            phase="coder",
            log_path=work.log_path,
            log_tail=work.log_tail,
            log_tail_cut=work.log_tail_cut,
        )
    )


def _on_refused(context: Context, state: TaskState, refused: msg.GitRefused) -> None:
    output = context.secrets.mask(refused.output.rstrip() + "\n")
    log_path = context.new_log(state, "land")
    context.write(log_path, output)
    before_the_agent = state.stage in ("prepare", "coder")
    context.emit(
        ev.GitFailed(
            task_id=state.id,
            attempt_id=verifying.work_id(state),
            failure_class="launch-failed" if before_the_agent else _CLASSES.get(refused.obstacle, "land-failed"),
            cause=excerpt(output),
            phase="prepare" if before_the_agent else "land",
            obstacle=refused.obstacle,
            retry_from=None if before_the_agent else _stage_to_retry_from(state, refused.obstacle),
            **evidence(log_path, Tail(output)),
        )
    )


def _stage_to_retry_from(state: TaskState, obstacle: ev.Obstacle) -> ev.RetryStage | None:
    """Where `--retry` goes on with the work that there is. None if an agent must do it anew."""
    if obstacle not in _NOT_ABOUT_THE_WORK:
        return None
    # The agent that left this work had failed.
    if state.setback:
        return None
    # The verify commands run again, since a retry reads the plan again.
    return "commit" if state.stage == "commit" else "verify"


def on_saved(context: Context, state: TaskState, saved: msg.WorkSaved) -> None:
    if state.status != "blocked" or state.branch != saved.branch or not saved.has_work:
        return
    command = shlex.join(["cd", saved.folder]) if saved.folder else advice.command_to_take_work(state, state.failure)
    context.emit(ev.WorkKept(task_id=state.id, command=command, folder=saved.folder))
