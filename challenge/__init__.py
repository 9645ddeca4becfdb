"""The site: models, use cases, pages, API and background tasks."""
