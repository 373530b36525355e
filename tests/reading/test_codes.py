import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postbay.mail.reading.code_words import code_words
from postbay.mail.reading.codes import find_codes
from postbay.mail.reading.phrases import any_phrase, holds_any
from tests.support.server import mail

FOOTER = "\n\n© 2026 Example Inc., 1600 Main Street, Springfield, CA 94043\nCall +1 555 010 4477"

CODES = [
    ("Sign in", "Your verification code is 482913. It expires in 10 minutes.", "482913"),
    ("482913 is your Example code", "Welcome.", "482913"),
    (None, "G-482913 is your Example verification code.", "482913"),
    ("Verify your email", "Enter this code to continue.\n\n482 913\n\nIt expires at 10:30.", "482913"),
    ("Your login code", "Hello,\n\n004821\n\nDo not share it.", "004821"),
    (None, "Your code is _482913_.", "482913"),
    (None, "رمز التحقق الخاص بك هو ٤٨٢٩١٣", "482913"),
    (None, "Use 482913 to sign in. Never share this code.", "482913"),
    (None, "Use code 482913 to verify your account.", "482913"),
    (None, "Your code: 4829", "4829"),
    (None, "Your PIN is 2019. Use it to sign in.", "2019"),
    (None, "Your one-time password for order 55120034 is 771204.", "771204"),
    (
        None,
        "To confirm your order #55120034 of $1299.00, enter the security code below:\n\n482-913",
        "482913",
    ),
    ("Confirmation code: QTX-7PL", "Your confirmation code is below.\n\nQTX-7PL", "QTX-7PL"),
    ("New device", "Here is the Guard code you need to log in:\n\nF7K2M", "F7K2M"),
    (None, "Your sign-in code:\n\n4 | 8 | 2 | 9 | 1 | 3", "482913"),
    (
        None,
        "Please use the following security code for the account c***@example.org.\n\nSecurity code: 4829137",
        "4829137",
    ),
    (None, "Your verification code is *482913*", "482913"),
    (
        None,
        "Your verification code for the Example account that you made is\n482913 and lasts an hour.",
        "482913",
    ),
    (None, "Your login code is a8Kx2p9Q", "a8Kx2p9Q"),
    ("Verify your identity", "Verification code\n\n482913\n\n(This code is valid for 10 minutes)", "482913"),
    (None, "Ihr Bestätigungscode lautet: 482913\nKundennummer: 7700123", "482913"),
    (None, "Votre code de vérification est le 482913.", "482913"),
    (None, "Tu código de verificación es 482913.", "482913"),
    (None, "Seu código de segurança é 4829 1375", "48291375"),
    (None, "Il tuo codice di verifica è 482913", "482913"),
    (None, "Je verificatiecode is 482913", "482913"),
    (None, "Twój kod weryfikacyjny to 482913", "482913"),
    (None, "Ваш код подтверждения: 4829", "4829"),
    (None, "Doğrulama kodunuz: 482913", "482913"),
    (None, "您的验证码是482913，5分钟内有效。", "482913"),
    (None, "認証コード：４８２９１３", "482913"),
    (None, "인증번호 [482913]를 입력해 주세요.", "482913"),
    (None, "رمز التحقق الخاص بك هو 482913", "482913"),
    (None, "Mã xác minh của bạn là 482913", "482913"),
    ("Verify your email", "Enter the following to finish signing up:\n\n482913", "482913"),
    ("Your sign-in code", "Enter this code to sign in\n\n2019\n\nIt lasts 15 minutes.", "2019"),
    ("Your sign-in code", "Enter this code to sign in\n\n4829\n\nExample\n2026", "4829"),
    (None, "Your verification code for Example ID is 482913", "482913"),
    (None, "Your verification code (valid for 10 minutes) 482913", "482913"),
    (None, "Your verification code is 482913.It expires soon.", "482913"),
    (None, "Ваш код для входа — 4829", "4829"),
    ("Your booking", "Confirmation code: 482913\nIt expires in 10 minutes.", "482913"),
    ("Your invoice", "To open it, use the verification code 482913.", "482913"),
]
NO_CODES = [
    ("Your receipt", "Visa ending 4242\nAuthorization code: 083412\nMerchant category code: 5812"),
    ("Your trip", "Flight 1234\nConfirmation code: HX7K2P"),
    ("Order confirmation", "Use code WELCOME10 next time."),
    ("Order 482913 shipped", "Tracking number: 94001118\nZip code: 10115"),
    ("Sale", "Use code SAVE20 at checkout. Sign in to see more."),
    ("Sale", "Promo code: 202650"),
    ("Build failed", "The job ended with exit code 1337.\n\nError code: 500123"),
    ("Security update", "We reviewed the code in 2025 and fixed 1200 issues."),
    ("Your verification code", "We sent it on 2026-03-02 at 10:30 to 555-010-4477. It costs $1500."),
    ("Your verification code", "It was sent to the phone ending in 4477 on March 2, 2026."),
    ("Login trouble", "My code never came. My order number is 482913, call me on 030 482913."),
    (None, "Code postal : 75011"),
    (None, "Open https://example.com/verify?code=482913 to sign in."),
    (None, "The verification code is EXPIRED"),
    ("Invoice", "Your account number is 48291375 and the total is 1299 EUR."),
    ("Re: review", "I pushed the login code in 3f9a2c1, see line 1204."),
    (None, "ご注文番号：482913\n商品コード：771204"),
]


@pytest.mark.parametrize(("subject", "text", "code"), CODES)
def test_the_code_is_found_and_nothing_else(subject, text, code):
    assert find_codes(subject, text + FOOTER) == [code]


@pytest.mark.parametrize(("subject", "text"), NO_CODES)
def test_other_numbers_are_no_codes(subject, text):
    assert find_codes(subject, text + FOOTER) == []


def test_the_likeliest_code_comes_first():
    assert find_codes("Sign-in code", "Hello,\n\n771204\n\nIf that fails, your backup code is 482913.") == [
        "482913",
        "771204",
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.text("0123456789", min_size=4, max_size=8), st.text(max_size=60))
def test_any_labelled_digits_are_found_whatever_follows(code, noise):
    assert find_codes(None, f"Your verification code is {code}.\n\n{noise}")[0] == code


def test_the_quick_look_for_a_code_word_agrees_with_the_search():
    words = code_words("code")
    search, holds, chance = any_phrase(words).search, holds_any(words), random.Random(1)
    pieces = sorted(words) + [" ", "\n", "a", "é", "я", "中", "1", "-"] * 30
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 4)))
        assert holds(text) == bool(search(text)), text


def test_the_plain_part_gives_the_code_that_the_html_shows_in_boxes(shared_server):
    html = "<p>Your code:</p>" + "".join(f"<div>{digit}</div>" for digit in "482913")
    assert shared_server.receive(mail("Your code: 482913", html=html))["codes"] == ["482913"]
