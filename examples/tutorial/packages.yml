# The tutorial copies this project into the checkout of evidence_tool, so the package is one folder up.
packages:
  - local: ..
