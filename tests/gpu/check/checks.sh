# The parts that pass or fail. Their checks run side by side.

# attempt NAME COMMAND...: the command finds its own output in $log.
attempt() {
  local log=$logs/$1.log
  "${@:2}" >"$log" 2>&1 </dev/null && { echo "$1" >>"$work/passed"; return; }
  echo "$1" >>"$work/failed"
  printf 'FAILED %s\n%s\n' "$1" "$(tail -n 12 "$log" | cut -c 1-400 | sed 's/^/    /')"
  return 1
}

# run_list PART FILE CHECK: each line of the file has a name and CHECK's arguments, between tabs.
run_list() {
  local start=$SECONDS fields running=() count=0
  : >"$work/passed"
  while IFS=$'\t' read -ra fields; do
    [[ ${fields[0]} =~ $only ]] || continue
    while ((${#running[@]} >= $(nproc))); do
      sleep 0.05
      mapfile -t running < <(jobs -pr | grep -xF "$(printf '%s\n' "${running[@]}")")
    done
    attempt "$1-${fields[0]}" "$3" "${fields[@]:1}" &
    running+=($!)
    count=$((count + 1)) has_matched=yes
  done <"$2"
  ((count == 0)) || wait "${running[@]}"
  echo "$1: $(wc -l <"$work/passed") of $count checks passed in $((SECONDS - start)) s"
}

# verify MUST_SAY CPU_NODES ARGUMENT...: the second is allowed or none.
verify() {
  gearshift model verify --backend "$backend" "${@:3}"
  grep -qP -- "$1" "$log" && { [[ $2 == allowed ]] || ! grep -q 'run on the CPU' "$log"; }
}

# A profile turns replay off, so this also compares replayed steps with launched ones.
generate() {
  local command=(text generate "$@" --backend "$backend" --max-tokens 24 --ignore-eos --logprobs 2
    --speculation 0 --prompt 'The first prompt' --prompt 'Another, which is rather longer' --json)
  gearshift "${command[@]}" >"$log.first" &&
    gearshift "${command[@]}" --profile "$log.trace" >"$log.second" || return
  local first second runs waits
  first=$(numbers logprob "$log.first") second=$(numbers logprob "$log.second")
  runs=$(numbers runs "$log.second" | tail -n 1) waits=$(numbers waits "$log.second")
  rm -f "$log".{first,second,trace}
  [[ -n $first && $first == "$second" ]] || { echo "two runs differ"; return 1; }
  [[ -n $runs && $runs == "$waits" ]] || { echo "$runs steps had $waits waits"; return 1; }
  ! grep -q 'run on the CPU' "$log"
}

check_plugin() {
  attempt plugin gearshift plugins check "lib/gearshift/$backend.so" &&
    echo "plugin: $(tail -n 1 "$logs/plugin.log" | sed 's/.*: //')"
}

check_kernels() { run_list kernels kernels.tsv verify; }

check_models() {
  run_list models models.tsv verify
  run_list steps steps.tsv generate
}

sanitized() {
  verify "$@" && grep -qE 'SUMMARY: 0 (errors|hazards)' "$log"
}

check_sanitizer() {
  if [[ $backend != cuda ]] || ! command -v compute-sanitizer >/dev/null; then
    echo "sanitizer: it needs backend cuda, and compute-sanitizer on the PATH"
    echo sanitizer >>"$work/failed"
    return
  fi
  grep -v '^[^[:space:]]*-large' kernels.tsv >"$work/small.tsv"
  local wrapper=(compute-sanitizer --tool memcheck)
  run_list memcheck kernels.tsv sanitized
  run_list memcheck-models models.tsv sanitized
  wrapper=(compute-sanitizer --tool racecheck)
  run_list racecheck "$work/small.tsv" sanitized
}
