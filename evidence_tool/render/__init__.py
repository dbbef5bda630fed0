"""Output for people: terminal, Markdown, JUnit and HTML."""
