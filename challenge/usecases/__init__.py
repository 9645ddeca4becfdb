"""All that changes the site's state. A page, API call, command or task calls one of these."""
