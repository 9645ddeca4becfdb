"""Each module has `build_section(data)`, which returns None if the section does not apply."""
