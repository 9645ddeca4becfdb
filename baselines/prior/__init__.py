"""Prior knowledge: one module per dataset, with `build_features()` and `build_members()`."""
