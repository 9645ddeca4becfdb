"""The results report, and the charts on an entrant's own pages."""
