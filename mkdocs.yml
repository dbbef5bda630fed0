site_name: evidence_tool
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false  # it would load a script from a CDN
hooks:
  - tests/support/site.py
markdown_extensions:
  - toc: {permalink: true}
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
