"""Each figure beside its floor or its peer from the same run. `./tox -e bench -- NAME` runs some."""
