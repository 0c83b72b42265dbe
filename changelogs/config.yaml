---
# antsibull-changelog only lints. `make release` folds the fragments in, and writes CHANGELOG.md.
title: keelson.k3s
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Summary
sanitize_changelog: true
use_fqcn: true
sections:
  - [major_changes, New]
  - [minor_changes, Changed]
  - [breaking_changes, New refusals]
  - [security_fixes, Security]
  - [bugfixes, Fixed]
