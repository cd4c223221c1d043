# Completes gearshift in fish. Load it with: gearshift completion fish | source
function __gearshift_complete
    set -l typed (commandline -opc | string replace -r '^~/' "$HOME/")
    set -l current (commandline -ct)
    set -l plain (string unescape -- "$current")
    set -l answer ($typed[1] __complete $typed[2..] "$plain" 2>/dev/null)
    if test "$answer[1]" = paths
        set -l flag (string match -r -- '^--[^=]*=' "$current")
        __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current") |
            string replace -r -- '^' "$flag"
    else
        string join -- \n $answer[2..]
    end
end
complete -c gearshift -f -a '(__gearshift_complete)'
