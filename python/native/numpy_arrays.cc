#include <cstdlib>
#include <string>
#include <utility>

#include "array_kinds.h"
#include "bandloom/buffer.h"
#include "core/workspace.h"
#include "errors.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace bandloom::python {
namespace {

static_assert(sizeof(npy_intp) == sizeof(int64_t));

// ml_dtypes registers bfloat16 under a number of its own.
constexpr std::array<std::pair<int, DType>, 13> kTypeNumbers{{{NPY_FLOAT32, DType::f32},
                                                              {NPY_FLOAT16, DType::f16},
                                                              {NPY_FLOAT64, DType::f64},
                                                              {NPY_UINT8, DType::u8},
                                                              {NPY_UINT16, DType::u16},
                                                              {NPY_INT8, DType::i8},
                                                              {NPY_INT32, DType::i32},
                                                              {NPY_INT16, DType::i16},
                                                              {NPY_INT64, DType::i64},
                                                              {NPY_LONGLONG, DType::i64},
                                                              {NPY_UINT32, DType::u32},
                                                              {NPY_UINT64, DType::u64},
                                                              {NPY_BOOL, DType::boolean}}};

PyArrayObject* raw(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

DType dtype_of(nb::handle array, std::string_view name) {
  const PyArray_Descr* const type = PyArray_DESCR(raw(array));
  for (const auto& [number, dtype] : kTypeNumbers) {
    if (number == type->type_num) return dtype;
  }
  // The stable ABI gives a type's name only as a new string, so the type is remembered.
  static nb::handle bfloat16;
  const nb::handle scalar(reinterpret_cast<PyObject*>(type->typeobj));
  if (!bfloat16 && text_of(scalar.attr("__name__")) == "bfloat16") bfloat16 = scalar.inc_ref();
  if (scalar.is(bfloat16)) return DType::bf16;
  unsupported_type(name, text_of(array.attr("dtype")));
}

// A new reference.
PyArray_Descr* descriptor(DType dtype) {
  for (const auto& [number, known] : kTypeNumbers) {
    if (known == dtype) return PyArray_DescrFromType(number);
  }
  static PyArray_Descr* bfloat16 = nullptr;
  if (bfloat16 == nullptr) {
    const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
    if (PyArray_DescrConverter(type.ptr(), &bfloat16) == 0) throw nb::python_error();
  }
  Py_INCREF(reinterpret_cast<PyObject*>(bfloat16));
  return bfloat16;
}

nb::object wrap(PyArray_Descr* type, const InlineLayout& layout, int rank, void* data,
                nb::object keeper) {
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, type, rank, reinterpret_cast<const npy_intp*>(layout.shape.data()),
      reinterpret_cast<const npy_intp*>(layout.byte_strides.data()), data, NPY_ARRAY_WRITEABLE,
      nullptr));
  PyArray_SetBaseObject(raw(array), keeper.release().ptr());
  return array;
}

// The start of the Arrow C data interface's `ArrowArray`.
struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  void** buffers;
  ArrowArray** children;
};

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool is_numpy(nb::handle object) {
  return PyArray_Check(object.ptr());
}

Array from_numpy(nb::handle object, std::string_view name, Access access, Elements elements) {
  Array array{Array::Kind::numpy, nb::borrow(object), nb::borrow(object), {}};
  if (access == Access::write && !PyArray_ISWRITEABLE(raw(object))) fail(name, " is read-only");
  if (!PyArray_CheckExact(object.ptr()) && nb::hasattr(object, "_mask")) {
    fail<TypeError>(name, " is a masked array, and its mask would be lost; pass its filled()");
  }
  if (elements != Elements::bits && PyArray_ISBYTESWAPPED(raw(object))) {
    if (access == Access::write) fail<TypeError>(name, " must be in the machine's byte order");
    array.keeper = object.attr("astype")(object.attr("dtype").attr("newbyteorder")());
  }
  PyArrayObject* const data = raw(array.keeper);
  InlineLayout& layout = array.view.layout;
  array.view.data = PyArray_DATA(data);
  layout.shape.assign(PyArray_DIMS(data), PyArray_DIMS(data) + PyArray_NDIM(data));
  layout.byte_strides.assign(PyArray_STRIDES(data), PyArray_STRIDES(data) + PyArray_NDIM(data));
  if (elements != Elements::bits) {
    layout.dtype = dtype_of(array.keeper, name);
  } else if (PyDataType_REFCHK(PyArray_DESCR(data))) {
    fail<TypeError>(name, " holds Python objects; it must hold plain values");
  } else {
    split_into_bits(layout, PyArray_ITEMSIZE(data));
  }
  return array;
}

nb::object new_block(size_t size) {
  void* const block = std::malloc(size);
  if (block == nullptr)
    fail<TooLargeError>("an output of ", size, " bytes is too large to allocate");
  advise_huge_pages(block, size);
  return checked(PyCapsule_New(block, nullptr, [](PyObject* capsule) {
    std::free(PyCapsule_GetPointer(capsule, nullptr));
  }));
}

Array new_numpy(const InlineLayout& layout, nb::handle bits_of) {
  // Aligning by hand is several times faster than an aligned allocation.
  const size_t room = detail::with_room_to_align(layout.byte_count());
  nb::object keeper =
      room < kLeastPooledBytes ? new_block(room) : output_pool().attr("numpy_block")(room);
  auto* const block = static_cast<std::byte*>(PyCapsule_GetPointer(keeper.ptr(), nullptr));
  void* const data = detail::checked_workspace({block, room}, room);
  PyArray_Descr* type = nullptr;
  if (bits_of) {
    type = PyArray_DESCR(raw(bits_of));
    Py_INCREF(reinterpret_cast<PyObject*>(type));
  } else {
    type = descriptor(layout.dtype);
  }
  return {Array::Kind::numpy,
          wrap(type, layout, layout.rank() - (bits_of ? 1 : 0), data, std::move(keeper)),
          {},
          {data, layout}};
}

nb::object arrow_bytes(const nb::capsule& capsule, int64_t item_size) {
  const auto* array = static_cast<ArrowArray*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array"));
  if (array == nullptr) throw nb::python_error();
  if (array->n_children == 1) array = array->children[0];
  if (array->n_buffers != 2 || array->offset != 0 || array->buffers[1] == nullptr) {
    fail("the Arrow array is not one plain buffer");
  }
  return wrap(descriptor(DType::u8), Layout::contiguous(DType::u8, {array->length * item_size}), 1,
              array->buffers[1], capsule);
}

}  // namespace bandloom::python
