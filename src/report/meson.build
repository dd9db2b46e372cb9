# The page's style sheet goes into the binary as one string.
page_style = configuration_data()
page_style.set_quoted('PAGE_STYLE', ' '.join(fs.read('html/page.css').split()))
configure_file(output: 'page_style.h', configuration: page_style)
