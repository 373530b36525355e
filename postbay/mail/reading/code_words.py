"""The words around one-time codes, by language. Entries are lower case, `|` between them."""

from typing import NamedTuple


class CodeWords(NamedTuple):
    code: str  # names a code
    purpose: str  # stems that say that it proves who you are
    other: str  # labels some other number; the longest phrase wins, so "zip code" is no code


# fmt: off
CODE_WORDS = {
    "Arabic": CodeWords("رمز|كود|كلمة المرور", "تحقق|تأكيد|الدخول", "الرمز البريدي|رقم الطلب|هاتف|خصم"),
    "Chinese": CodeWords(
        "验证码|驗證碼|校验码|动态码|认证码|認證碼|确认码|確認碼|安全码|代码|代碼|动态密码|一次性密码",
        "验证|驗證|校验|登录|登入|认证|認證|一次性|安全",
        "订单|訂單|单号|單號|邮编|邮政编码|电话|電話|尾号|优惠|優惠|错误代码|账号|客服"),
    "Czech, Slovak": CodeWords(
        "kód|kódu|kódem|heslo", "ověř|over|přihl|prihl|jednoráz|potvr",
        "slevový kód|zľavový kód|objednávka|objednávky|psč|faktura"),
    "Danish, Norwegian, Swedish": CodeWords(
        "kod|koden|kode|engångskod|engangskode|verifieringskod|verifieringskoden|säkerhetskod|"
        "bekräftelsekod|inloggningskod|bekræftelseskode|bekreftelseskode|sikkerhetskode|sikkerhedskode|"
        "verifiseringskode|verifikationskode",
        "verifi|bekräft|bekræft|bekreft|engång|engang|logg|säkerhet|sikkerhe",
        "ordernummer|ordrenummer|postnummer|rabattkod|rabatkode|kundnummer"),
    "Dutch": CodeWords(
        "verificatiecode|beveiligingscode|bevestigingscode|inlogcode|toegangscode|pincode",
        "verifi|bevestig|inlog|aanmeld|eenmalig|beveiliging",
        "bestelnummer|bestelling|postcode|kortingscode|korting|factuur|telefoon"),
    "English": CodeWords(
        "code|codes|passcode|otp|pin|one-time password|one time password|temporary password|"
        "verification number|security token|login token|verification token|2fa|enter the following|"
        "enter these|enter this number",
        "verif|confirm your|confirmation|authenticat|authoriz|sign in|sign-in|signin|signing in|sign up|"
        "signing up|"
        "log in|login|log-in|logging in|one-time|one time|single-use|two-factor|two-step|2-step|2fa|otp|"
        "passcode|security|reset|activat|access code|recover|guard|device|launch code",
        "zip|zip code|postal code|post code|area code|country code|promo|promo code|promotion code|"
        "promotional code|coupon|coupon code|discount|discount code|voucher code|gift code|gift card code|"
        "offer code|referral code|error|error code|status code|exit code|response code|return code|"
        "diagnostic code|source code|code review|code of conduct|dress code|qr code|sort code|swift code|"
        "bank code|tax code|product code|item code|color code|colour code|course code|booking code|"
        "reservation code|reference code|tracking code|order code|customer code|cost code|project code|"
        "order|invoice|ticket|case|tracking|reference|ref|booking|reservation|receipt|transaction|"
        "account number|account no|customer number|ending|ending in|ending with|id|phone|tel|fax|call|"
        "call us at|suite|box|room|flight|port|version|build|commit|line|issue|amount|total|copyright"),
    "Finnish": CodeWords(
        "koodi|koodisi|koodia|vahvistuskoodi|vahvistuskoodisi|turvakoodi|kirjautumiskoodi",
        "vahvist|kirjau|kertakäyt", "tilausnumero|postinumero|alennuskoodi|puhelin"),
    "French": CodeWords(
        "mot de passe à usage unique|mot de passe temporaire",
        "vérifi|connexion|connecter|sécurité|usage unique|authentifi|validation",
        "code postal|code promo|code de réduction|code d'erreur|code client|commande|facture|téléphone|"
        "tél|suivi|colis|référence"),
    "German": CodeWords(
        "bestätigungscode|sicherheitscode|verifizierungscode|anmeldecode|einmalcode|zugangscode|"
        "aktivierungscode|freischaltcode|authentifizierungscode|prüfcode|einmalpasswort|einmalkennwort|tan",
        "bestätig|verifiz|anmeld|einmal|sicherheit|authentifi|aktivier",
        "bestellung|bestellnummer|rechnung|rechnungsnummer|kundennummer|sendungsnummer|plz|postleitzahl|"
        "gutscheincode|rabattcode|fehlercode|telefon|hrb"),
    "Greek": CodeWords(
        "κωδικός|κωδικό", "επαλήθευσ|επιβεβαίωσ|σύνδεσ", "ταχυδρομικός κωδικός|παραγγελία|τηλέφωνο"),
    "Hebrew": CodeWords("קוד", "אימות|כניסה|חד-פעמי", "מיקוד|הזמנה|טלפון|קוד קופון"),
    "Hindi": CodeWords("कोड|ओटीपी", "सत्यापन|पुष्टि|लॉगिन", "पिन कोड|ऑर्डर|फ़ोन"),
    "Hungarian": CodeWords(
        "kódja|kódod|kódot", "ellenőrz|megerősít|belép|bejelentkez", "rendelés|irányítószám|kuponkód"),
    "Indonesian": CodeWords("kode", "verifikasi|masuk|konfirmasi", "kode pos|kode promo|pesanan|telepon"),
    "Italian": CodeWords(
        "codice", "verific|accesso|sicurezza|conferma|monouso",
        "codice postale|codice sconto|codice fiscale|codice cliente|codice ordine|cap|ordine|fattura|"
        "telefono"),
    "Japanese": CodeWords(
        "コード|認証番号|確認番号|ワンタイムパスワード|暗証番号",
        "認証|確認コード|ログイン|ワンタイム|セキュリティ",
        "注文|郵便番号|〒|電話|クーポンコード|エラーコード|商品コード|伝票番号|会員番号"),
    "Korean": CodeWords(
        "코드|인증번호|인증 번호", "인증|로그인|보안|확인 코드",
        "주문|우편번호|전화|할인 코드|쿠폰 코드|오류 코드"),
    "Polish": CodeWords(
        "kod|kodu|hasło jednorazowe", "weryfik|logow|potwierdz|jednorazow",
        "kod pocztowy|kod rabatowy|kod błędu|zamówienie|zamówienia|faktura"),
    "Portuguese, Spanish": CodeWords(
        "código|codigo|clave|senha temporária|contraseña temporal",
        "verific|seguridad|segurança|acceso|acesso|sesión|sessão|confirma|un solo uso|autentica",
        "código postal|código promocional|código de descuento|código de desconto|código de error|"
        "código de erro|código de rastreio|código de rastreamento|código de seguimiento|código de reserva|"
        "cep|pedido|factura|fatura|teléfono|telefone|descuento|desconto|cupom|cupón"),
    "Romanian": CodeWords(
        "cod|codul", "verific|autentific|confirm", "cod poștal|cod de reducere|comanda|comandă"),
    "Russian, Ukrainian": CodeWords(
        "код|кода|кодом|одноразовый пароль|одноразовий пароль",
        "подтвер|підтвер|провероч|перевір|вход|вхід|однораз|безопасн|авториз",
        "промокод|код ошибки|код товара|заказ|заказа|замовлення|индекс|телефон|тел|счёт|счет"),
    "Thai": CodeWords("รหัส", "ยืนยัน|เข้าสู่ระบบ", "รหัสไปรษณีย์|รหัสส่วนลด|รหัสอ้างอิง|คำสั่งซื้อ|โทร"),
    "Turkish": CodeWords(
        "kodu|kodunuz|kodun|kodunu|şifreniz", "doğrula|giriş|güvenlik|tek kullanım|onay",
        "posta kodu|indirim kodu|hata kodu|sipariş"),
    "Vietnamese": CodeWords(
        "mã", "xác minh|xác thực|xác nhận|đăng nhập", "mã bưu điện|mã giảm giá|mã đơn hàng|đơn hàng"),
}
# fmt: on

# Words that make a bare "code" a sales offer.
OFFER_WORDS = "% off|checkout|discount|coupon|promo|rabatt|réduction|descuento|desconto|sconto|korting|скидк"
# Receipts and bookings are full of codes that prove nothing, even "authorization" and "confirmation" ones.
RECORD_WORDS = (
    "receipt|invoice|total|subtotal|card payment|ship to|itinerary|flight|booking|reservation|"
    "rechnung|quittung|buchung|facture|reçu|réservation|factura|recibo|fattura|ricevuta|factuur|чек|итого"
)
RECORD_PURPOSES = frozenset({"authoriz", "confirm", "confirma", "confirmation"})
ONE_TIME_WORDS = "your code|expire|valid for|not share|never share|enter th"
# What follows a quantity or a price.
UNITS = (
    "usd|eur|gbp|chf|jpy|inr|rub|sek|nok|dkk|pln|czk|kr|zł|kč|руб|dollars|euro|euros|points|miles|"
    "seconds|minutes|hours|days|times|users|items|lines|bytes|kb|mb|gb|km|kg|ms|px|円|元|원|年|년"
)


def code_words(field: str) -> frozenset[str]:
    return frozenset(word for words in CODE_WORDS.values() for word in getattr(words, field).split("|"))
