// Lends a kernel's channels-last loops to a node whose images have their channels first.
#pragma once

#include "gearshift/ops/windows/window.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/movement/transposition.hpp"

namespace gs::cpu {

// The place of an image's channels-last form: where it lies, or else in the workspace.
class TurnedImage {
 public:
  TurnedImage() = default;

  TurnedImage(ImageLayout layout, const gs_tensor& image, WorkspaceLayout& workspace)
      : turns_(!layout.channels_last()),
        offset_(workspace.AddArrayOf<std::byte>(turns_ ? ByteSize(image) : 0)) {}

  template <typename T>
  T* Address(const Launch& launch, const gs_tensor& image) const {
    if (!turns_) return Data<T>(image);
    return reinterpret_cast<T*>(static_cast<float*>(gs_memory_address(launch.workspace())) +
                                offset_);
  }

  template <typename T>
  const T* Read(const Launch& launch, const gs_tensor& input) const {
    T* turned = Address<T>(launch, input);
    const gs_shape& shape = input.shape;
    Turn(launch, input, ElementCount(shape, 1, 2), ElementCount(shape, 2), Data<void>(input),
         turned);
    return turned;
  }

  // Once its Address has been written.
  void Write(const Launch& launch, const gs_tensor& output) const {
    const gs_shape& shape = output.shape;
    Turn(launch, output, ElementCount(shape, 2), ElementCount(shape, 1, 2),
         Address<void>(launch, output), Data<void>(output));
  }

 private:
  void Turn(const Launch& launch, const gs_tensor& image, size_t rows, size_t columns,
            const void* from, void* to) const {
    if (!turns_) return;
    general::Transposition::OfMatrices(image.type, ElementCount(image.shape, 0, 1), rows, columns)
        .Run(Device::From(launch.device()), from, to);
  }

  bool turns_ = false;
  size_t offset_ = 0;
};

}  // namespace gs::cpu
