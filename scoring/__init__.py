"""Pure maths and parsing: task types, metrics, entry readers, ranking, statistics."""
