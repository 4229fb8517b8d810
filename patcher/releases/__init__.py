"""Find, download, cache and identify the releases of an upstream project.

Imports point down: `fetch` (the entry points) > `sources` (an index, an archive or a git remote) >
`store` (paths in the cache) > `release` (the files of one cached release).
"""
