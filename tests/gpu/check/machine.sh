# Finds the drivers, and runs the archive's programs with its own libraries.

libraries=$here/libraries
has_library() { PATH=$PATH:/sbin ldconfig -p | grep -F "$1" >/dev/null; }

# NVRTC is too large to be carried. It comes with the CUDA toolkit, and with PyTorch.
find_nvrtc() {
  local places=("${CUDA_PATH:-/usr/local/cuda}"/{lib64,lib}) site
  site=$(python3 -c 'import site; print(site.getsitepackages()[0])' 2>/dev/null) &&
    places+=("$site"/nvidia/*/lib)
  for place in "${places[@]}"; do
    if compgen -G "$place/libnvrtc.so.*" >/dev/null; then libraries+=:$place; return; fi
  done
}
has_library libnvrtc.so || find_nvrtc
has_library libOpenCL.so.1 || libraries+=:$here/libraries/opencl
# Containers often get NVIDIA's OpenCL without the file that announces it.
if ! compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null; then
  export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-libnvidia-opencl.so.1}
fi
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$work/cache}
# PoCL then builds kernels several times faster.
export POCL_WORK_GROUP_METHOD=loops POCL_WORK_GROUP_SPECIALIZATION=0
unset GEARSHIFT_PLUGIN_PATH

# Runs a command for the time that is left.
in_time() {
  ((SECONDS < seconds)) || { echo "no time was left"; return 124; }
  timeout --kill-after 2 $((seconds - SECONDS)) "$@"
}

wrapper=()
gearshift() {
  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    in_time "${wrapper[@]}" "$here/bin/gearshift" "$@"
}

# numbers KEY FILE: each number that the JSON in the file has under that key.
numbers() { grep -oE "\"$1\": *-?[0-9][0-9.e+-]*" "$2" | sed 's/.*: *//'; }

choose_backend() {
  gearshift --version
  gearshift gpu devices | tee "$logs/devices.log" || return
  if [[ -z $backend ]]; then
    grep -qE '^cuda +\*' "$logs/devices.log" && backend=cuda || backend=opencl
  fi
  grep -qE "^$backend +\*" "$logs/devices.log" || { echo "FAILED: $backend has no device"; return 1; }
  grep -qE "^$backend +\* [0-9]+ +GPU" "$logs/devices.log" || size=tiny
  echo "Checking backend $backend."
}
