"""The script joiner takes plain modules, and refuses the rest."""

import pytest

from visualizable._tools.page import page
from visualizable._tools.page.assets import join_modules

LIBRARY = "export function double(n) {\n  return 2 * n;\n}\n"
IMPORT = 'import { double } from "./library.js";\n'


def test_each_module_comes_once_and_before_its_importers():
    modules = {
        "library.js": LIBRARY,
        "middle.js": IMPORT + "export const FOUR = double(2);\n",
        "main.js": IMPORT + 'import {\n  FOUR,\n} from "./middle.js";\nexport const EIGHT = 8;\n',
    }
    joined = join_modules("main.js", modules.get).split()
    assert "import" not in joined and joined.count("export") == joined.count("function") == 1
    assert joined.index("function") < joined.index("FOUR") < joined.index("EIGHT")


@pytest.mark.parametrize(
    "main, library, cause",
    [
        ('import * as all from "./library.js";\n', LIBRARY, "import . as all"),
        ('import { double as twice } from "./library.js";\n', LIBRARY, "as twice"),
        ('import double from "./library.js";\n', LIBRARY, "import double"),
        ('const later = () => import("./library.js");\n', LIBRARY, "import"),
        (IMPORT, "export default 1;\n", "export default"),
        (IMPORT, "const double = 1;\nexport { double };\n", "export {"),
        (IMPORT, "const [double] = [1];\n", "const .double"),
        (IMPORT, 'export const double = "</script>";\n', "</script"),
        (IMPORT + "const LIMIT = 1;\n", LIBRARY + "const LIMIT = 2;\n", "declare LIMIT"),
        (IMPORT, 'import { main } from "./main.js";\n', "imports itself"),
    ],
)
def test_what_cannot_be_joined_is_refused(main, library, cause):
    with pytest.raises(ValueError, match=f"cannot be joined: .*{cause}"):
        join_modules("main.js", {"main.js": main, "library.js": library}.get)


def test_a_page_is_ascii_so_that_a_browser_reads_it_quickly():
    assert page._document({"title": "model", "notes": ["größer"]}).isascii()


def test_a_module_that_two_folders_import_comes_once():
    modules = {
        "library.js": LIBRARY,
        "panes/middle.js": IMPORT.replace("./", "../") + "export const FOUR = double(2);\n",
        "main.js": IMPORT + 'import { FOUR } from "./panes/middle.js";\n',
    }
    assert join_modules("main.js", modules.get).split().count("function") == 1


def test_types_are_left_out_but_not_the_code_beside_a_cast():
    cast = "/** @type {Element} */ (found).focus();\n"
    main = f"/**\n * @import {{ Op }}\n */\n{cast}/** @param {{number}} n */\n{LIBRARY}"
    assert join_modules("main.js", {"main.js": main}.get) == cast + LIBRARY
