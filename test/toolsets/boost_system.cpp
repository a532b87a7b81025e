// The two functions that the headers of Boost 1.66 call, for the library of 1.68.
namespace boost::system {

class error_category;

namespace detail {
const error_category &system_category_ncx();
const error_category &generic_category_ncx();
} // namespace detail

const error_category &system_category() {
    return detail::system_category_ncx();
}

const error_category &generic_category() {
    return detail::generic_category_ncx();
}

} // namespace boost::system
