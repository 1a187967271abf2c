// Plain matrix algebra to check factorisations with.
#ifndef KILN_TEST_LAPACK_MATRIX_H_
#define KILN_TEST_LAPACK_MATRIX_H_

#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

namespace kiln::test {

using Complex = std::complex<double>;

// Column-major. A vector is one column.
struct Matrix {
  template <typename F>
  Matrix(int64_t rows, int64_t columns, F element) : rows(rows), columns(columns) {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) values.push_back(element(i, j));
    }
  }
  Complex operator()(int64_t i, int64_t j = 0) const { return values[j * rows + i]; }
  Complex& at(int64_t i, int64_t j = 0) { return values[j * rows + i]; }

  int64_t rows, columns;
  std::vector<Complex> values;
};

inline Matrix operator*(const Matrix& a, const Matrix& b) {
  return {a.rows, b.columns, [&](int64_t i, int64_t j) {
            Complex sum = 0;
            for (int64_t k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
            return sum;
          }};
}

inline Matrix operator+(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns, [&](int64_t i, int64_t j) { return a(i, j) + b(i, j); }};
}

inline Matrix operator*(Complex scale, const Matrix& a) {
  return {a.rows, a.columns, [&](int64_t i, int64_t j) { return scale * a(i, j); }};
}

inline Matrix Transposed(const Matrix& a) {
  return {a.columns, a.rows, [&](int64_t i, int64_t j) { return a(j, i); }};
}

inline Matrix Adjoint(const Matrix& a) {
  return {a.columns, a.rows, [&](int64_t i, int64_t j) { return std::conj(a(j, i)); }};
}

inline Matrix Identity(int64_t rows, int64_t columns) {
  return {rows, columns, [](int64_t i, int64_t j) { return i == j ? 1.0 : 0.0; }};
}
inline Matrix Identity(int64_t n) { return Identity(n, n); }

// The vector `v` on a diagonal that is `above` the main one.
inline Matrix Diagonal(const Matrix& v, int64_t rows, int64_t columns, int64_t above = 0) {
  return {rows, columns,
          [&](int64_t i, int64_t j) { return j - i == above ? v(i < j ? i : j) : 0; }};
}

// Zero but for a diagonal that is `above` the main one, and those above it or below it.
inline Matrix Upper(const Matrix& a, int64_t above = 0) {
  return {a.rows, a.columns, [&](int64_t i, int64_t j) { return j - i >= above ? a(i, j) : 0; }};
}
inline Matrix Lower(const Matrix& a, int64_t above = 0) {
  return {a.rows, a.columns, [&](int64_t i, int64_t j) { return j - i <= above ? a(i, j) : 0; }};
}

// `a` with NaN in the triangle that `uplo` says is not to be read.
inline Matrix OnlyTriangle(const Matrix& a, char uplo) {
  const Matrix nans = std::nan("") * a;
  return uplo == 'L' ? Lower(a) + Upper(nans, 1) : Upper(a) + Lower(nans, -1);
}

// The product of the Householder reflectors in the columns of `a`, which have their implied 1 on a
// diagonal that is `below` the main one.
inline Matrix Reflectors(const Matrix& a, const Matrix& tau, int64_t below = 0) {
  Matrix q = Identity(a.rows);
  for (int64_t k = 0; k < tau.rows; ++k) {
    const Matrix v(a.rows, 1, [&](int64_t i, int64_t) {
      return i > k + below ? a(i, k) : Complex(i == k + below ? 1 : 0);
    });
    q = q + (-tau(k) * (q * v)) * Adjoint(v);
  }
  return q;
}

inline double Norm(const Matrix& a) {
  double sum = 0;
  for (Complex value : a.values) sum += std::norm(value);
  return std::sqrt(sum);
}

}  // namespace kiln::test

#endif  // KILN_TEST_LAPACK_MATRIX_H_
