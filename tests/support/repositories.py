"""What a user's repository may have, and git commands for the agents that work in a clone of it."""

OWN_COMMIT = "git add -A; git -c commit.gpgsign=false commit -qm own"
MERGE = "git -c commit.gpgsign=false merge --ff --no-edit --no-autostash --no-verify-signatures -s recursive"
SIGNER = """#!/bin/sh
cat > /dev/null
[ ! -e "$FAKE/key-locked" ] || exit 2
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nmade up\\n-----END PGP SIGNATURE-----\\n'
"""


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def add_submodule(project):
    library = project.fake / "library"
    project.git("init", "-q", str(library))
    (library / "answer").write_text("42\n")
    project.git("-C", str(library), "add", "answer")
    project.git("-C", str(library), "commit", "-qm", "the library")
    project.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library), "vendor")
    project.git("commit", "-qm", "Add the library")


def sign_commits(project):
    write_program(project.fake / "signer", SIGNER)
    project.git("config", "gpg.program", str(project.fake / "signer"))
    project.git("config", "commit.gpgsign", "true")


def add_branches(project):
    """`friendly` merges cleanly, `hostile` conflicts, and `private` is the user's own unfinished work."""
    project.git("config", "--global", "user.name", "User")
    project.git("config", "--global", "user.email", "user@localhost")
    project.commit({"notes.md": "base\n", "dirty.md": "base\n"})
    for branch, name in (("friendly", "friendly.md"), ("hostile", "notes.md"), ("private", "private.md")):
        project.git("checkout", "-qb", branch, "main")
        project.commit({name: f"{branch}\n"})
    project.git("checkout", "-q", "main")
    project.commit({"notes.md": "main\n"})
