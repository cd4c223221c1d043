# Loads fish completion from the command, which knows the steps that are installed.
gearshift completion fish | source
