"""What each screen of the page shows, and what a person may do there."""
