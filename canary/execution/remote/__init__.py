"""Work that goes through pytest and xdist: that of the plugin, and that for other machines."""
