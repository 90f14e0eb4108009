"""Lets a granted approval wait for a free slot, or for a resume, past its expiry."""

from canary.cli.runplan import main
from canary.runplan.core import approvals

expire = approvals.expire
setattr(approvals, "expire", lambda context, approval: approval.status == "pending" and expire(context, approval))

if __name__ == "__main__":
    main(prog_name="runplan")
