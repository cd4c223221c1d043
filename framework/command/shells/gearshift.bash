# Completes gearshift in bash. Load it with: source <(gearshift completion bash)
_gearshift() {
  local line=${COMP_LINE:0:COMP_POINT} words answer entry
  # COMP_WORDS is also split at = and @. Without -r, read undoes backslashes; it expands nothing.
  IFS=' ' read -a words <<<"$line"
  [[ $line == *[^\\]' ' ]] && words+=('')
  words=("${words[@]//[\"\']/}")
  words=("${words[@]/#\~\//$HOME/}")
  mapfile -t answer < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  if [[ ${answer[0]-} == paths ]]; then
    compopt -o default
    return
  fi
  # Bash replaces only $2, the end of the word.
  local kept=${words[-1]%"$2"}
  for entry in "${answer[@]:1}"; do
    entry=${entry%%$'\t'*}
    printf -v entry %q "${entry#"$kept"}"
    COMPREPLY+=("$entry")
  done
}
complete -F _gearshift gearshift
