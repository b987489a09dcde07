"""Results for people: tables, the HTML report, and plots for DVC."""
