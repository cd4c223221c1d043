// The .npy decoder on files that NumPy no longer writes, or never would. tests/e2e checks the
// ordinary ones against NumPy itself.
#include "gearshift/io/npy.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "refusal.hpp"

namespace gs::model {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string NpyFile(const std::string& dictionary, std::string_view elements) {
  return StrCat("\x93NUMPY\1", '\0', static_cast<char>(dictionary.size()), '\0', dictionary,
                elements);
}

std::string NpyRefusal(const std::string& file) {
  return Refusal([&] { DecodeNpy(file); });
}

std::string BytesOfShape(const std::string& shape, std::string_view elements) {
  return NpyFile("{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + "}", elements);
}

TEST(Npy, TakesOtherWritersSpelling) {
  const HostTensor tensor = DecodeNpy(
      NpyFile("{ \"shape\" : (2L,1L) ,\"fortran_order\":False,\"descr\":\"u1\"}\n", "ab"));
  EXPECT_EQ(tensor.type, GS_UINT8);
  EXPECT_EQ(tensor.shape, MakeShape({2, 1}));
  EXPECT_THAT(tensor.bytes, ElementsAre(std::byte{'a'}, std::byte{'b'}));
}

TEST(Npy, FortranOrderMatchesAPlainLoop) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const size_t a = random() % 5;
    const size_t b = random() % 5;
    const size_t c = random() % 5;
    std::string stored(a * b * c, '\0');
    std::iota(stored.begin(), stored.end(), '\0');
    std::vector<std::byte> expected;
    for (size_t i = 0; i < a; ++i) {
      for (size_t j = 0; j < b; ++j) {
        for (size_t k = 0; k < c; ++k) expected.push_back(std::byte(i + a * (j + b * k)));
      }
    }
    const std::string header =
        StrCat("{'descr': '|i1', 'fortran_order': True, 'shape': (", a, ",", b, ",", c, ")}");
    EXPECT_EQ(DecodeNpy(NpyFile(header, stored)).bytes, expected) << header;
  }
}

TEST(Npy, HeadersAreAlignedAndReadBack) {
  gs_shape shape{};
  for (size_t rank = 0; rank <= GS_MAX_RANK; ++rank) {
    const std::string header = NpyHeader(GS_INT16, shape);
    EXPECT_EQ(header.size() % 64, 0);
    EXPECT_EQ(DecodeNpy(header + std::string(ByteSize(GS_INT16, shape), 'x')).shape, shape);
    if (rank < GS_MAX_RANK) Append(shape, 2);
  }
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string file = BytesOfShape("(2, 2)", "abcd");
  for (size_t size = 0; size < file.size(); ++size) EXPECT_NE(NpyRefusal(file.substr(0, size)), "");
}

TEST(Npy, ADamagedByteIsRefusedOrLeavesAConsistentTensor) {
  const std::string whole = BytesOfShape("(2, 2)", "abcd");
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const char byte : std::string_view("\0\xff'(),9-", 8)) {
      std::string file = whole;
      file[at] = byte;
      Refusal([&] {
        const HostTensor tensor = DecodeNpy(file);
        EXPECT_EQ(tensor.bytes.size(), ByteSize(tensor.type, tensor.shape));
      });
    }
  }
}

TEST(Npy, SaysWhatIsWrong) {
  const std::pair<std::string, const char*> cases[] = {
      {"1,2,3\n", "not a NumPy file"},
      {"PK\3\4", ".npz archive"},
      {"\x93NUMPY\4\1....", "version 4"},
      {BytesOfShape("(3,)", "ab"), "holds 2 bytes of elements, but uint8[3] needs 3"},
      {BytesOfShape("(1,)", "ab"), "holds 2 bytes"},
      {BytesOfShape("(-1,)", ""), "negative"},
      {BytesOfShape("(4294967296, 4294967296)", ""), "too large"},
      {BytesOfShape("(99999999999999999999,)", ""), "expected a size"},
      {BytesOfShape("(1,1,1,1,1,1,1,1,1)", "a"), "at most 8 axes"},
      {BytesOfShape("(), 'shape': ()", "a"), "repeats the key 'shape'"},
      {BytesOfShape("(), 'units': 'm'", "a"), "unknown key 'units'"},
      {NpyFile("{'descr': '|u1'}", "a"), "needs all of"},
      {NpyFile("{'descr': '|O'}", ""), "type '|O'"},
      {NpyFile("{'descr': [('x', '<f4')]}", ""), "records"}};
  for (const auto& [file, cause] : cases) EXPECT_THAT(NpyRefusal(file), HasSubstr(cause));
}

}  // namespace
}  // namespace gs::model
