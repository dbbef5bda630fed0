"""Evidence for people: metric trust, explanations, the report, and advice on checks."""
