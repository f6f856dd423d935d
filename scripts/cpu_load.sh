# shellcheck shell=bash
# Keeps every CPU core busy between occupy_cores and free_cores.

hogs=()

occupy_cores() {
  for _ in $(seq "$(nproc)"); do
    while :; do :; done &
    hogs+=($!)
  done
}

free_cores() {
  if ((${#hogs[@]} > 0)); then kill "${hogs[@]}"; fi
  hogs=()
}
