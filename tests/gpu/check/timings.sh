# The parts that measure. No two timings overlap. Each figure is a line of $work/figures.

note() { echo "$*" >>"$work/figures"; }

sizes() {
  prompt_tokens=512 new_tokens=64 many=32 kv_bytes=2GiB
  [[ $size == published ]] || prompt_tokens=16 new_tokens=4 many=3 kv_bytes=8MiB
}

# measure NAME COMMAND...: the command's JSON is then in $result.
measure() {
  result=$logs/$1.json
  attempt "$1" write_result "${@:2}"
}
write_result() { "$@" --json >"$result"; }

time_bandwidth() {
  local bytes=2GiB
  [[ $size == published ]] || bytes=16MiB
  measure bandwidth gearshift gpu bandwidth --backend "$backend" --bytes $bytes || return
  note device - copy "$(numbers copy_bytes_per_second "$result")"
}

time_model() {
  sizes
  local count prompt rate
  for count in 1 $many; do
    prompt=$((count == 1 ? prompt_tokens : 0))
    measure "$1-$count" gearshift text bench "shapes/$size-$1" --random-weights --backend "$backend" \
      --sequences "$count" --prompt-tokens $prompt --new-tokens $new_tokens --kv-type f16 \
      --kv-bytes $kv_bytes --context 1024 || continue
    rate=$(numbers new_tokens_per_second "$result")
    note "$1" "$count" gearshift "$rate"
    ((prompt == 0)) || note "$1" prompt gearshift "$(numbers prompt_tokens_per_second "$result")"
    printf '%s, %s at once: %.1f tokens/s, loaded in %.0f ms\n' "$1" "$count" "$rate" \
      "$(numbers load_ms "$result")"
  done
  note "$1" 1 bytes "$(cat "shapes/$size-$1/bytes_per_token")"
}
time_dense() { time_model dense; }
time_moe() { time_model moe; }

# Compiling takes minutes of the processor and little of the GPU, so it starts at once. Each peer
# then waits for its turn.
declare -A peers
start_peers() {
  sizes
  local models=() model count
  python3 -c 'from importlib.util import find_spec as has; exit(not (has("torch") and has("transformers")))' \
    2>/dev/null || return
  for model in dense moe; do ! wants $model || models+=("$model"); done
  ((${#models[@]})) || models=(dense moe)
  for model in "${models[@]}"; do
    for count in 1 $many; do
      HF_HUB_OFFLINE=1 TORCHINDUCTOR_CACHE_DIR=$work/inductor TORCHINDUCTOR_COMPILE_THREADS=4 \
        python3 peer.py "shapes/$size-$model" "$count" $((count == 1 ? prompt_tokens : 0)) \
        $new_tokens "$work/$model-$count" >"$logs/peer-$model-$count.log" 2>&1 &
      peers[$model-$count]=$!
    done
  done
}

# await PEER FILE DEADLINE: false if the peer ends, or the time does, before the file is there.
await() {
  until [[ -e $2 ]]; do
    kill -0 "${peers[$1]}" 2>/dev/null && ((SECONDS < $3)) || { [[ -e $2 ]]; return; }
    sleep 0.2
  done
}

# A peer that is still compiling when its share of the time is over gives only eager figures.
time_peer() {
  ((${#peers[@]})) || { echo "peer: skipped, since python3 lacks torch or transformers"; return; }
  local turn_seconds=15 left=${#peers[@]} peer
  for peer in $(printf '%s\n' "${!peers[@]}" | sort); do
    await "$peer" "$work/$peer.ready" $((seconds - left * turn_seconds))
    left=$((left - 1))
    touch "$work/$peer.go"
    await "$peer" "$work/$peer.done" $((seconds - left * turn_seconds / 2)) ||
      echo "peer $peer did not finish: $(tail -n 1 "$logs/peer-$peer.log" | cut -c 1-300)"
    kill -KILL "${peers[$peer]}" 2>/dev/null
    wait "${peers[$peer]}" 2>/dev/null
    sed -n "s/^figure /${peer%-*} /p" "$logs/peer-$peer.log" >>"$work/figures"
    sed -n "s/^note /peer $peer: /p" "$logs/peer-$peer.log"
  done
}

report_timings() {
  [[ ! -s $work/figures ]] || awk -v size="$size" '
    function shown(value) { return value ? sprintf("%.1f", value) : "-" }
    $1 == "device" { copy = $4; next }
    !(($1, $2) in seen) { seen[$1, $2]; order[++rows] = $1 SUBSEP $2 }
    $4 > figure[$1, $2, $3] { figure[$1, $2, $3] = $4 }
    END {
      if (copy) printf "\nThe device copies %.0f GB/s, counting bytes read and written.\n", copy / 1e9
      if (!rows) exit
      format = "%-6s %-10s %10s %10s %10s %8s %13s\n"
      printf "\nTokens per second, %s shapes in bfloat16\n", size
      printf format, "model", "sequences", "Gearshift", "eager", "compiled", "ratio", "of bandwidth"
      for (i = 1; i <= rows; ++i) {
        split(order[i], key, SUBSEP)
        ours = figure[order[i], "gearshift"]; bytes = figure[order[i], "bytes"]
        eager = figure[order[i], "eager"]; compiled = figure[order[i], "compiled"]
        best = eager > compiled ? eager : compiled
        printf format, key[1], key[2], shown(ours), shown(eager), shown(compiled),
          ours && best ? sprintf("%.2f", ours / best) : "-",
          ours && bytes && copy ? sprintf("%.0f%%", 100 * ours * bytes / copy) : "-"
      }
    }' "$work/figures"
}
