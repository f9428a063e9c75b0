#!/usr/bin/env bash
# Sourced by the scripts that keep installations and builds outside the checkout, where every clone shares them.

cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/reeve-ci

# Usage: link_cached NAME LINK INSTALLER <KEY
#
# Makes LINK a symbolic link to the cache entry for NAME and the text on stdin. On a cache miss, the function INSTALLER
# runs in an empty directory, and must create there a directory with the base name of LINK. Entries of NAME that have
# been unused for 14 days are removed.
link_cached() (
  local name=$1 link=$2 installer=$3 entries entry target
  entries=$cache_directory/$name
  entry=$entries/$(sha256sum | cut --characters -16)
  target=$entry/${link##*/}

  # The ordinary user of tests/agents/isolate reads the entries.
  umask 022
  mkdir -p "$entries"
  exec {lock}>"$entries/lock"
  flock "$lock"
  if [[ ! -f $entry/complete ]]; then
    rm -rf "$entry"
    mkdir "$entry"
    (cd "$entry" && "$installer") {lock}>&-
  fi
  touch "$entry/complete" "$entry"
  find "$entries" -mindepth 1 -maxdepth 1 -type d -mtime +14 -exec rm -rf {} +

  if [[ $(readlink "$link") != "$target" ]]; then
    rm -rf "$link"
    ln --symbolic "$target" "$link"
  fi
)
