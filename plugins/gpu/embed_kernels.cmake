# cmake -DFOLDER=kernels -DOUTPUT=file.cpp -P embed_kernels.cmake: writes KernelFiles().
file(GLOB_RECURSE paths RELATIVE "${FOLDER}" "${FOLDER}/*.cl")
set(entries "")
foreach(path IN LISTS paths)
  file(READ "${FOLDER}/${path}" text)
  string(APPEND entries "{\"${path}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"device/kernel_text.hpp\"
std::span<const gs::gpu::KernelFile> gs::gpu::KernelFiles() {
  static constexpr KernelFile kFiles[] = {\n${entries}};
  return kFiles;
}
")
