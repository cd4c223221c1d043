# Completes gearshift in zsh. Load it, after compinit, with: source <(gearshift completion zsh)
_gearshift() {
  local -a typed answer entries
  local entry word
  typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
  typed=("${(@)typed/#\~\//$HOME/}")
  answer=("${(@f)$("${typed[1]}" __complete "${(@)typed[2,-1]}" 2>/dev/null)}")
  if [[ $answer[1] == paths ]]; then
    compset -P 1 '--*='
    _files
    return
  fi
  for entry in "${(@)answer[2,-1]}"; do
    word=${entry%%$'\t'*}
    word=${word//\\/\\\\}
    entries+=("${word//:/\\:}:${entry#*$'\t'}")
  done
  _describe gearshift entries
}
compdef _gearshift gearshift
